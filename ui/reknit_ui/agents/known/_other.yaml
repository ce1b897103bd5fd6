# Any other command. ../table.py describes the keys, and ../scope.py the values.

reads:
  - into: apis
    known:
      openai: {variable: OPENAI_BASE_URL, usual: "https://api.openai.com/v1"}
      anthropic: {variable: ANTHROPIC_BASE_URL, usual: "https://api.anthropic.com", adds_v1: true}
providers: [apis]
let:
  variable: "{apis.[provider].variable}"
base: ["{env.[variable]}", "{apis.[provider].usual}"]
adds_v1: "{apis.[provider].adds_v1}"
sets:
  - env: {"{variable}": "{url}"}
