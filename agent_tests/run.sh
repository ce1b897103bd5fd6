#!/bin/sh
# Installs the agents, then runs pytest with the given arguments where nothing but loopback can be reached.
set -eu
cd "$(dirname "$0")/.."

packages="@openai/codex@0.177.3 opencode-ai@1.19.5 @anthropic-ai/claude-code@2.1.358 @mariozechner/pi-coding-agent@0.73.1"
PATH="$PATH:/usr/sbin:/sbin"

for program in node npm unshare setsid ip; do
    command -v "$program" >/dev/null || { echo "error: these tests need Linux and \`$program\`" >&2; exit 2; }
done

if [ "$(cat .agents/versions 2>/dev/null)" != "$packages" ]; then
    mkdir -p .agents
    npm install --prefix .agents --no-save --no-package-lock --no-audit --no-fund --ignore-scripts $packages
    # These two put their program in place with a postinstall script.
    npm rebuild --prefix .agents --ignore-scripts=false opencode-ai @anthropic-ai/claude-code
    echo "$packages" >.agents/versions
fi

[ "$(id -u)" = 0 ] && isolation=-n || isolation=-rn
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
env -i PATH="$PWD/.agents/node_modules/.bin:$PATH" HOME="$scratch" LANG=C.UTF-8 PYTHONPATH="$PWD/engine:$PWD/ui:$PWD/agent_tests" \
    unshare "$isolation" sh -c 'ip link set lo up && exec .venv/bin/pytest agent_tests "$@"' sh "$@"
