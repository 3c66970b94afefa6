package completion

// Scripts are by shell. Each reads lines of a word, a tab and its help.
var Scripts = map[string]string{
	"bash": `_bdi_router() {
  local word _
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    COMPREPLY+=("${word#*=}") # bash begins a new word after =
  done < <("${1/#\~/$HOME}" __complete -- "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _bdi_router bdi-router
`,

	"zsh": `#compdef bdi-router
_bdi_router() {
  local -a found
  found=(${(f)"$(${~words[1]} __complete -- "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  if (( $#found )); then
    found=("${(@)found/$'\t'/:}")
    found=("${(@)found%:}")
    _describe bdi-router found
  else
    compset -P '--*='
    _files
  fi
}
if [[ $funcstack[1] == _bdi-router ]]; then
  _bdi_router # loaded from a file on $fpath
else
  compdef _bdi_router bdi-router
fi
`,

	"fish": `function __bdi_router_find
    set -l program (commandline -opc)[1]
    set -g __bdi_router_found ($program __complete -- (commandline -cp) 2>/dev/null)
    set -q __bdi_router_found[1]
end
complete -c bdi-router -f -n __bdi_router_find -a '$__bdi_router_found'
`,
}
