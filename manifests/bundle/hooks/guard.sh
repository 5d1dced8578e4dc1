#!/bin/sh
# Reads one tool call, as JSON, on standard input. Exit 0 allows it; exit 2
# denies it, and the agent is shown what was written to standard error.
#
# This example matches text, which catches a slip and not a determined author.
event=
while IFS= read -r line || [ -n "$line" ]; do
	event="$event$line"
done

case $event in
*'git push --force '* | *'git push --force"'* | *'git push -f'*)
	echo 'Force pushes are not allowed here. Use --force-with-lease.' >&2
	exit 2
	;;
esac
exit 0
