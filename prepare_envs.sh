#!/usr/bin/env bash
# Install abtest into .venv, then create a PR's two environments without measuring.
#
#   ./prepare_envs.sh              abtest alone
#   ./prepare_envs.sh demo         and ref_demo and pr_demo, from envs/
#   ./prepare_envs.sh 94505 ...    and that PR's; further flags go to `abtest env create`
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv

if ! cmp -s "$root/pyproject.toml" "$venv/installed-pyproject.toml"; then
  python=
  for candidate in "${PYTHON:-python3}" python3.13 python3.12 python3.11; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      python=$candidate
      break
    fi
  done
  if [ -z "$python" ]; then
    echo "abtest needs Python 3.11 or later. Install one, or set PYTHON to its path." >&2
    exit 2
  fi
  echo "Installing abtest into $venv" >&2
  "$python" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check uv platformdirs webencodings
  # uv takes seconds where pip takes minutes. It is given pip's settings, which it does not read.
  PYTHONPATH=$root "$venv/bin/python" -P - "$root" <<'END'
import compileall, subprocess, sys
from abtest.environments.pip_settings import uv_index_arguments, uv_variables

root = sys.argv[1]
install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable]
install += [*uv_index_arguments(None), "--editable", f"{root}[dev]"]
if sys.dont_write_bytecode:  # Or every start would compile every import again.
    install.append("--compile-bytecode")
    compileall.compile_dir(f"{root}/abtest", quiet=1)
sys.exit(subprocess.call(install, env=uv_variables()))
END
  cp "$root/pyproject.toml" "$venv/installed-pyproject.toml"
fi

if [ $# -gt 0 ]; then
  exec "$venv/bin/abtest" env create --pr "$@"
fi
