"""`--shadow`: replays live traffic under a second policy, and reports where it differs."""
