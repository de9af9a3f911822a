# Sourced by run.sh and test.sh: `use_venv FILE...` creates .venv, installs the pinned packages in
# those files and this checkout, and sets $python. It does nothing when that is already done.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=$root/.venv/bin/python
case $OSTYPE in msys* | cygwin*) python=$root/.venv/Scripts/python.exe ;; esac

# The versions of Python 3 for which the pinned packages have wheels.
oldest=11 newest=14

is_served() {
    "$1" -c "import sys; sys.exit(not (3, $oldest) <= sys.version_info[:2] <= (3, $newest))" \
        2>/dev/null
}

use_venv() {
    local stamp wanted file base=${PYTHON:-python3} arguments=()
    stamp=$root/.venv/installed-$#
    wanted=$(cd "$root" && { pwd; cat setup.cfg "$@"; } | cksum)
    [[ -x $python && -f $stamp && $(<"$stamp") == "$wanted" ]] && return
    if ! { is_served "$python" && "$python" -m pip --version &>/dev/null; }; then
        if ! is_served "$base"; then
            echo "The pinned packages need Python 3.$oldest to 3.$newest, but $base is" \
                "$("$base" --version 2>/dev/null || echo missing). Set PYTHON to one of those," \
                "as in PYTHON=python3.$newest $0" >&2
            return 1
        fi
        "$base" -m venv --clear "$root/.venv"
    fi
    echo "Setting up $root/.venv, which takes a few minutes once" >&2
    for file; do arguments+=(--requirement "$root/$file"); done
    if ! "$python" -m pip install --quiet "${arguments[@]}" >&2; then
        echo "The pinned packages could not be installed. README.md lists their platforms." >&2
        return 1
    fi
    "$python" -m pip install --quiet --no-deps --editable "$root" >&2
    echo "$wanted" >"$stamp"
}

# mypy finds trigraph.kernels and trigraph.datasets only through the links in trigraph/. In a clone
# without links, it checks a copy that has the folders in their place.
run_mypy() (
    cd "$root"
    if [[ -f trigraph/kernels ]]; then
        copy=$(mktemp -d)
        trap 'rm -rf "$copy"' EXIT
        cp -R pyproject.toml trigraph benchmarks "$copy"
        rm "$copy"/trigraph/{kernels,datasets}
        cp -R kernels datasets "$copy/trigraph"
        cd "$copy"
    fi
    "$python" -m mypy --cache-dir "$root/.mypy_cache"
)
