# Completion of sdt for bash, with bash-completion. "sdt complete" works out what fits.

_sdt() {
	local cur words cword kind word plain=() replaced=$2

	# Bash itself would cut a word at ":", "=" and "@".
	_get_comp_words_by_ref -n :=@ cur words cword
	for word in "${words[@]:1:cword-1}" "$cur"; do
		word=${word//[\"\'\\]/}
		plain+=("${word/#\~\//$HOME/}")
	done
	cur=${plain[-1]}
	COMPREPLY=()
	{
		read -r kind
		while IFS=$'\t' read -r word _; do
			COMPREPLY+=("${word:${#cur}-${#replaced}}")
		done
	} < <("${1/#\~\//$HOME/}" complete "${plain[@]}" 2>/dev/null)
	case $kind in
	files) compopt -o default ;;
	command\ *)
		# The same word, counted as bash cuts the line.
		local start=${kind#* } offset=0 text
		printf -v text %s "${words[@]:0:start}"
		while [[ $text ]] && ((offset < COMP_CWORD)); do
			text=${text#"${COMP_WORDS[offset++]}"}
		done
		_command_offset $offset
		;;
	esac
}

complete -F _sdt sdt
