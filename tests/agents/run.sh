#!/bin/sh
# Installs the agents, then runs pytest with the given arguments where nothing but loopback can be reached.
# With --latest before them, it takes the newest release of each agent.
set -eu
cd "$(dirname "$0")/../.."

node=26.10.0
agents="@openai/codex@0.177.3 opencode-ai@1.19.5 @anthropic-ai/claude-code@2.1.358 @mariozechner/pi-coding-agent@0.73.1"
current_pi="@earendil-works/pi-coding-agent@1.11.0"
gemini="@google/gemini-cli@0.72.0"
folder="$PWD/.agents"
PATH="$PWD/.agents/node/bin:$PATH:/usr/sbin:/sbin"

for program in micromamba unshare mount setsid ip; do
    command -v "$program" >/dev/null || { echo "error: these tests need Linux and \`$program\`" >&2; exit 2; }
done

install_into() {
    [ "$(cat "$1/versions" 2>/dev/null)" = "$2" ] && return
    npm install --prefix "$1" --no-save --no-package-lock --no-audit --no-fund --ignore-scripts $2
    # These two put their program in place with a postinstall script.
    npm rebuild --prefix "$1" --ignore-scripts=false opencode-ai @anthropic-ai/claude-code
    echo "$2" >"$1/versions"
}

newest() {
    for package; do
        version=$(npm view "${package%@*}" version) || exit
        printf '%s ' "${package%@*}@$version"
    done
}

if [ "$(.agents/node/bin/node --version 2>/dev/null)" != "v$node" ]; then
    micromamba create --yes --quiet --prefix "$PWD/.agents/node" --channel conda-forge "nodejs=$node"
fi
if [ "${1-}" = --latest ]; then
    shift
    folder="$folder/latest"
    agents=$(newest $agents) current_pi=$(newest $current_pi) gemini=$(newest $gemini)
    echo "testing $agents $current_pi $gemini"
fi
install_into "$folder" "$agents"
install_into "$folder/current" "$current_pi"  # both programs are called `pi`
install_into "$folder/gemini" "$gemini"

[ "$(id -u)" = 0 ] && isolation=-n || isolation=-rn
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
env -i PATH="$folder/node_modules/.bin:$PATH" AGENTS_FOLDER="$folder" HOME="$scratch" LANG=C.UTF-8 \
    PYTHONPATH="$PWD/engine:$PWD/ui:$PWD/tests/agents" \
    unshare "$isolation" sh -c 'ip link set lo up && exec .venv/bin/pytest tests/agents "$@"' sh "$@"
