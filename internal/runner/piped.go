package runner

// pipeScript runs its arguments with pipes for output, and copies those to its own.
// Given the logs themselves, a program would empty one by opening /dev/stderr.
//
// Descriptor 3 is the log, 5 and 6 are the pipes, and 4 carries the status and
// then closes as the copiers end. They get two seconds for that, since a process
// left in the background may hold the pipes open. A signal to the whole group
// is for the command alone.
const pipeScript = `trap '' HUP INT QUIT TERM USR1 USR2; exec 3>&1; ` +
	`{ TMOUT= read -r status; read -r -t 2; exit "${status:-137}"; } < <(` +
	`exec 4>&1; exec 5> >(exec /bin/cat >&3); exec 6> >(exec /bin/cat >&2 5>&-); exec 2>/dev/null; ` +
	`(trap - HUP INT QUIT TERM USR1 USR2; exec -- "$@" >&5 2>&6 3>&- 4>&- 5>&- 6>&-); echo $?)`

func piped(argv []string) []string {
	return append([]string{"/bin/bash", "-c", pipeScript, "bash"}, argv...)
}
