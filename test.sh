#!/usr/bin/env bash
# Lint, type-check and test, after setting up .venv. Arguments go to pytest.
# --quick leaves out the slow tests, Triton's interpreter and every test that starts a process.
set -euo pipefail
source "$(dirname "$0")/.ci/venv.sh"
use_venv requirements.txt requirements-dev.txt
if [[ -d ${TRIGRAPH_DATA:-} ]]; then TRIGRAPH_DATA=$(cd "$TRIGRAPH_DATA" && pwd); fi
cd "$root"
"$python" -m ruff check .
"$python" -m ruff format --check .
run_mypy
"$python" -m pytest -q --numprocesses auto --maxprocesses 8 "$@"
