#!/usr/bin/env bash
# Install the committed package outside the checkout in two ways, and run the shipped recipes and the tests of the
# main job in each. Then open each one's saved models in the others, and serve a logged model from its own requirements.
# It needs uv, and Pythons 3.14 and 3.15 where uv can find them.
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export MLFLOW_DISABLE_TELEMETRY=true
uv build --quiet --wheel --out-dir dist "$checkout"
cp -r "$checkout/tests" tests

try() {
  local name=$1 python=$2
  shift 2
  uv venv --quiet --python "$python" "$name"
  uv pip install --quiet --compile-bytecode --python "$name" "$@"
  uv pip install --quiet --python "$name" pytest psutil polars openpyxl
  echo "== $name:" $(uv pip freeze --quiet --python "$name" | grep -E '^(scikit-learn|pandas|numpy|optuna|mlflow)==')
  "$name/bin/automl" run demo --time-budget 3 --out "$name/out" 2>/dev/null | grep "On new rows"
  "$name/bin/pytest" -q -p no:cacheprovider tests/test_{scores,search,cli,tables,review,storage,archive}.py -k "not browser" | tail -n 12
  "$name/bin/python" "$checkout/benchmarks/portable.py" save "$name/models"
}

try git-3.14 3.14 "automl-core @ git+file://$checkout"
try wheel-3.15 3.15 dist/*.whl

# An environment with nothing but the libraries that the manifests list.
needed=$(wheel-3.15/bin/python -c '
import glob, json
manifests = [json.load(open(path)) for path in glob.glob("wheel-3.15/models/*/model.json")]
print(*{name for manifest in manifests for name in manifest["libraries"]} - {"automl-core"})')
uv venv --quiet --python 3.15 bare-3.15
uv pip install --quiet --python bare-3.15 $needed
uv pip install --quiet --python bare-3.15 --no-deps dist/*.whl

for saver in git-3.14 wheel-3.15; do
  for loader in git-3.14 wheel-3.15 bare-3.15; do
    echo "== saved by $saver, loaded by $loader"
    "$loader/bin/python" "$checkout/benchmarks/portable.py" check "$saver/models"
  done
done

uv pip install --quiet --python wheel-3.15 --no-deps "$checkout/plugins/example"
wheel-3.15/bin/python "$checkout/benchmarks/standalone.py" --families lightgbm svm
