#!/usr/bin/env bash
# Build the environment if needed, then run a study or the tests.
#   ./run_all.sh [STUDY] [--out DIR] [--only 03,06] [--quick]
#   ./run_all.sh init|check|example|notebooks ...
#   ./run_all.sh --test [pytest arguments]
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv

# Installs the package with the given extras, unless this very set-up was installed before.
install() {
  local stamp=$venv/installed$1 wanted
  wanted="$root $(cat "$root/pyproject.toml" "$root/requirements.lock" | cksum)"
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  if [[ ! -x $venv/bin/pip ]]; then
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
      echo "matchgap needs Python 3.11 or later. Name one, as in: PYTHON=python3.12 $0" >&2
      exit 2
    }
    "${PYTHON:-python3}" -m venv "$venv"
  fi
  echo "Installing matchgap into .venv" >&2
  (cd "$root" && "$venv/bin/python" -m pip install -qq --constraint requirements.lock --editable ".$1")
  echo "$wanted" >"$stamp"
}

if [[ ${1:-} == --test ]]; then
  install "[dev,images]"
  cd "$root"
  exec "$venv/bin/python" -m pytest "${@:2}"
fi

# Only studies that start from images need torch and the like.
extras=""
for word in "$@"; do
  if [[ $word == open ]] || { [[ -f $word ]] && grep -Eq '^[[:space:]]*modality' "$word"; }; then
    extras="[images]"
  fi
done
install "$extras"
case ${1:-} in init | check | example | notebooks) exec "$venv/bin/matchgap" "$@" ;; esac
if (($# == 0)); then
  set -- --out "$root/figures" --refresh-notebooks
fi
exec "$venv/bin/matchgap" run "$@"
