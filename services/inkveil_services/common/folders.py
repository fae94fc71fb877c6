"""The names of the files in a cluster's folder that are not keys."""

APP_KEY_FILE = "app.key"
LOG_FILE = "service.log"
PID_FILE = "pid"
