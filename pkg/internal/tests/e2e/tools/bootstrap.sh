#!/bin/sh
# Runs a function's binary, and leaves its process id where a test can find it.
echo $$ >"$PID_FILE"
exec "$PROGRAM"
