# Written by ccp, which restores this file if it is changed. The agent's hook reads it
# with the arguments FOLDER hook AGENT, and blocks the call unless this file exits.
#
# Several homes may share FOLDER, such as a host and its dev container. Each one that
# is governed has a file in FOLDER/homes: its HOME, its machine's name and its CCP_HOME.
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
	ccp_this_user() { [ "$ccp_machine" = "$ccp_here" ] && [ -O "$ccp_home/bin" ]; }
	ccp_usual_place() {
		for ccp_home in "${CCP_HOME-}" "${XDG_CONFIG_HOME:-$HOME/.config}/ccp" "$HOME/Library/Application Support/ccp"; do
			[ -n "$ccp_home" ] && [ -f "$ccp_home/bin/stamp.json" ] && ccp_found=$ccp_home && return
		done
		return 1
	}
	# Cursor runs Claude Code's entry too, and can take silence for a failure. It gets what ccp would answer.
	ccp_pass() {
		[ "$ccp_agent" = claude ] && ccp_event=$(command -p cat) || exit 0
		case $ccp_event in *'"cursor_version"'*) ;; *) exit 0 ;; esac
		case $ccp_event in
		*'"beforeSubmitPrompt"'* | *'"UserPromptSubmit"'*) echo '{"continue":true}' ;;
		*) echo '{}' ;;
		esac
		exit 0
	}

	if ! ccp_find ccp_this_home; then
		ccp_here=$(command -p uname -n)
		# With none of these, this home is not governed.
		ccp_find ccp_lost_home || ccp_find ccp_renamed_home || ccp_usual_place || ccp_find ccp_this_user || ccp_pass
	fi

	# An empty or replaced program also exits 0, so ccp adds 70 to its exit code.
	"$ccp_found/bin/ccp" hook "$ccp_agent" --home "$ccp_found" --offset-exit
	case $? in 70) exit 0 ;; 72) exit 2 ;; esac
}
