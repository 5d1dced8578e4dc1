# Written by ccp, which restores this file if it is changed. The agent's hook reads it
# with the arguments FOLDER hook AGENT, and blocks the call unless this file exits.
#
# Several homes may share FOLDER, such as a host and its dev container. Each one that
# is governed has a file in FOLDER/homes: its HOME, its machine's name and its CCP_HOME.
# For a home whose ccp is older than this script, the first two are empty.
#
# The braces keep a copy that was cut short from running at all.
{
	ccp_folder=$1 ccp_agent=$3 ccp_found=

	# Finds the CCP_HOME of the first home for which the function $1 succeeds.
	ccp_find() {
		for ccp_file in "$ccp_folder"/homes/*; do
			[ -f "$ccp_file" ] && [ -r "$ccp_file" ] || continue
			{ read -r ccp_user && read -r ccp_machine && read -r ccp_home; } <"$ccp_file" || continue
			"$1" && ccp_found=$ccp_home && return
		done
		return 1
	}
	ccp_this_home() { [ "$ccp_user" = "$HOME" ] && [ -d "$ccp_home/bin" ]; }
	ccp_lost_home() { [ "$ccp_user" = "$HOME" ] && [ "$ccp_machine" = "$ccp_here" ]; }
	ccp_renamed_home() { ccp_home=$HOME${ccp_home#"$ccp_user"} && [ -d "$ccp_home/bin" ]; }
	ccp_this_user() { [ "${ccp_machine:-$ccp_here}" = "$ccp_here" ] && [ -O "$ccp_home/bin" ]; }
	ccp_usual_place() {
		for ccp_home in "${CCP_HOME-}" "${XDG_CONFIG_HOME:-$HOME/.config}/ccp" "$HOME/Library/Application Support/ccp"; do
			[ -n "$ccp_home" ] && [ -f "$ccp_home/bin/stamp.json" ] && ccp_found=$ccp_home && return
		done
		return 1
	}

	if ! ccp_find ccp_this_home; then
		ccp_here=$(command -p uname -n)
		# With none of these, this home is not governed.
		ccp_find ccp_lost_home || ccp_find ccp_renamed_home || ccp_usual_place || ccp_find ccp_this_user || exit 0
	fi

	# A ccp whose stamp has format 1 takes no --offset-exit, and decides only tool calls.
	ccp_stamp=$ccp_found/bin/stamp.json ccp_format=
	[ -f "$ccp_stamp" ] && [ -r "$ccp_stamp" ] && { read -r ccp_format && read -r ccp_format; } <"$ccp_stamp"
	if [ "$ccp_format" = '"format": 1,' ] && [ -s "$ccp_found/bin/ccp" ]; then
		ccp_event=$(command -p cat)
		case $ccp_agent:$ccp_event in *'"tool_name"'*) ;; claude:*'"UserPrompt'*) exit 0 ;; esac
		printf '%s\n' "$ccp_event" | "$ccp_found/bin/ccp" hook "$ccp_agent" --home "$ccp_found"
		case $? in 0) exit 0 ;; 2) exit 2 ;; esac
	else
		# An empty or replaced program also exits 0, so ccp adds 70 to its exit code.
		"$ccp_found/bin/ccp" hook "$ccp_agent" --home "$ccp_found" --offset-exit
		case $? in 70) exit 0 ;; 72) exit 2 ;; esac
	fi
}
