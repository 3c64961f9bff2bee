#!/bin/sh
# The parts of Android that Debian lacks. Each is a link to this file.
tool=${0##*/}

packages_of() {
    if [ "$1" = 0 ]; then
        echo com.example.game com.example.gamma com.example.release com.example.profileable
    else
        echo com.example.game
    fi
}

case $tool in
getprop)
    cat "/run/properties/$1" 2>/dev/null || echo
    ;;
setprop)
    echo "$2" >"/run/properties/$1"
    [ "$1" = security.perf_harden ] || exit 0
    # What init.rc does, a moment later, on a kernel without SELinux's hooks for perf events.
    allowance=516
    [ "$2" = 1 ] || allowance=$(getprop debug.perf_event_mlock_kb)
    as_root sh -c "cd /proc/sys/kernel; sleep 0.2; echo $((1 + 2 * $2)) >perf_event_paranoid
        echo ${allowance:-516} >perf_event_mlock_kb" </dev/null >/dev/null 2>&1 &
    ;;
pm)
    for package in $(packages_of "${4:-0}"); do
        echo "package:$package"
    done
    ;;
run-as)
    package=$1 user=0
    shift
    if [ "$1" = --user ]; then
        user=$2
        shift 2
    fi
    case " $(packages_of "$user") " in
    *" $package "*) ;;
    *) echo "run-as: unknown package: $package" >&2 && exit 1 ;;
    esac
    [ "$package" != com.example.game ] && echo "run-as: package not debuggable: $package" >&2 && exit 1
    id=$((user * 100000 + 10001))
    cd "/data/user/$user/$package" && exec as_root /busybox/nsenter -F -S $id -G $id "$@"
    ;;
simpleperf)
    # It delivers a prepared recording, when its time is up or it is told to stop.
    echo "$*" >/data/local/tmp/simpleperf-arguments
    case $* in
    *com.example.profileable*) ;;
    *) echo "simpleperf_app_runner: package isn't profileable from shell" >&2 && exit 1 ;;
    esac
    stopped=
    trap 'stopped=1' TERM
    case $* in *--duration*) stopped=1 ;; esac
    while [ "$1" != -o ]; do shift; done
    echo begun >"$2"
    until [ "$stopped" ]; do sleep 0.1; done
    cp /data/prepared.data "$2"
    ;;
esac
