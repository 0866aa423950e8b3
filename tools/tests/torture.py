# SPDX-License-Identifier: MIT
"""The runs under KASAN, lockdep and kmemleak, at any length."""

from vm import CORES, DRIVER, NEWEST, expect, vm

# All that may be logged when an allocation fails.
OUT_OF_MEMORY = expect(
    r"-12\b|-ENOMEM|out of memory",
    r"kmemleak: Cannot allocate a scan area",
    # The kernel says EBUSY when it has no memory to record a register region.
    r"can't request region|probe with driver rocket failed with error -16",
)


def under_kasan(script, *options):
    return vm(script, *NEWEST, "--leaks", *options, sim="half-reset=on", timeout=3000)


def stress(jobs):
    return f"rocket-rig stress --clients 8 --jobs {jobs}\n"


def fuzz(calls):
    return f"rocket-rig fuzz --calls {calls}\n"


def unload_cycles(count):
    """Three clients run all the while. Each ends only if it gets a wrong result."""
    return f"""
        touch /tmp/jobs
        for client in 1 2 3; do rocket-rig load /tmp/jobs & clients="$clients $!"; done
        some_jobs() {{
            : >/tmp/jobs
            until [ "$(stat -c %s /tmp/jobs)" -ge 4 ]; do kill -0 $clients; sleep 0.05; done
        }}
        set -- {" ".join(CORES)}
        for cycle in $(seq {count}); do
            some_jobs
            echo $1 >{DRIVER}/unbind
            some_jobs
            echo $1 >{DRIVER}/bind
            for core in $2 $1; do echo $core >{DRIVER}/unbind; done
            until rmmod rocket 2>/dev/null; do sleep 0.05; done
            insmod /machine/rocket.ko $ROCKET_OPTIONS
            set -- $2 $1
        done
        some_jobs
        kill $clients
        wait
        echo "ok 1 $cycle cycles"
    """
