"""How each coding agent is pointed at a proxy. All that differs between them is in known/."""
