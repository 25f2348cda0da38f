# shellcheck shell=dash
# Runs the test, reports its status and turns the VM off.
cd /root || exit
{
	stty -opost <&1
	BOBBIN_IN_VM=1 /vm/tests -test.v -test.run="$(cat /vm/pattern)" -test.timeout="$(cat /vm/limit)"
	printf '\nvm: exit status %d\n' "$?"
	stty opost <&1 # returns once the output has drained
} </dev/null >/dev/ttyS1 2>&1
reboot -f
