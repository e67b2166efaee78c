"""Linux's numbers for the things that a scenario can name."""

# Calls that a scenario may deny, as (x86_64, aarch64). With -1 for every argument each one fails
# harmlessly, and with an errno other than EPERM unless a filter is in the way.
SYSCALLS = {
    "clone3": (435, 435),
    "close_range": (436, 436),
    "faccessat2": (439, 439),
    "fallocate": (285, 47),
    "membarrier": (324, 283),
    "memfd_create": (319, 279),
    "pidfd_open": (434, 434),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "ptrace": (101, 117),
    "sched_setaffinity": (203, 122),
    "shmget": (29, 194),
}
MACHINES = ("x86_64", "aarch64")

# In the order of their numbers: Python lacks a constant for some, and old builds refuse rttime.
ULIMITS = (
    *("cpu", "fsize", "data", "stack", "core", "rss", "nproc", "nofile", "memlock", "as", "locks"),
    *("sigpending", "msgqueue", "nice", "rtprio"),
)

# In the order of their bits.
CAPABILITIES = (
    *("CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"),
    *("SETPCAP", "LINUX_IMMUTABLE", "NET_BIND_SERVICE", "NET_BROADCAST", "NET_ADMIN", "NET_RAW"),
    *("IPC_LOCK", "IPC_OWNER", "SYS_MODULE", "SYS_RAWIO", "SYS_CHROOT", "SYS_PTRACE", "SYS_PACCT"),
    *("SYS_ADMIN", "SYS_BOOT", "SYS_NICE", "SYS_RESOURCE", "SYS_TIME", "SYS_TTY_CONFIG", "MKNOD"),
    *("LEASE", "AUDIT_WRITE", "AUDIT_CONTROL", "SETFCAP"),
)

# The oom_score_adj of a process that the OOM killer never takes.
OOM_EXEMPT = -1000
YAMA_FOLDER = "/proc/sys/kernel/yama"
