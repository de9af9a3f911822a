#!/usr/bin/env bash
# Rank the graph in a file, or by default the characters of Les Misérables, after setting up .venv.
# Arguments go to `trigraph pagerank`.
set -euo pipefail
source "$(dirname "$0")/.ci/venv.sh"
use_venv requirements.txt

# A graph was given if some argument is neither an option nor an option's value.
graph=les-miserables is_value=
for argument; do
    if [[ $is_value ]]; then is_value=; continue; fi
    case $argument in
        --*=* | -o?* | -- | -h | --help | --directed | --undirected | --no-weight) ;;
        --bipartite | --distributed | --no-header | --raw-labels) ;;
        -?*) is_value=yes ;;
        *) graph= ;;
    esac
done
exec "$python" -m trigraph pagerank ${graph:+"$graph"} "$@"
