# Any other command. ../table.py describes the keys, and ../scope.py the values.

reads:
  - into: apis
    known:
      openai: {variable: OPENAI_BASE_URL, usual: "https://api.openai.com/v1"}
      anthropic: {variable: ANTHROPIC_BASE_URL, usual: "https://api.anthropic.com", adds_v1: true}
  - {file: "{cwd}/.env", into: dotenv}
  - {file: "{cwd}/.env.local", into: dotenv}
providers: [apis]
let:
  variable: "{apis.[provider].variable}"
base:
  - "{env.[variable]}"
  - if: {"dotenv.[variable]": true}    # ours would beat it, and the key beside it would go to the usual upstream
    cannot: >-
      a .env file here sets {variable}, and the command may or may not read it. Export the value that you mean, or give
      --upstream
  - "{apis.[provider].usual}"
adds_v1: "{apis.[provider].adds_v1}"
sets:
  - env: {"{variable}": "{url}"}
