#!/bin/sh
# Recognise ink with curl: first as JSON, and then as a file. Start `inkveil up` first.
set -eu
url=${INKVEIL_URL:-http://127.0.0.1:8700}
key="Authorization: Bearer $(cat "${INKVEIL_DIR:-.inkveil}/app.key")"

curl -sS --fail-with-body "$url/v1/recognize" -H "$key" -w '\n' \
  -d '{"model": "digits", "samples": [{"strokes": [{"x": [0, 60, 20], "y": [0, 0, 100]}]}]}'

curl -sS --fail-with-body "$url/v1/recognize" -H "$key" -w '\n' \
  -F model=digits -F split=true -F "files=@$(dirname "$0")/1147.csv"
