"""The program that starts a measured process, waits for it, and clears up after it.

The kernel counts towards a process's peak memory what its parent held when it forked. A worker may
hold gigabytes. This runs in an interpreter that has imported nothing, and holds what a shell does.
"""

from __future__ import annotations


def launch() -> None:
    """Only its own source is sent there. Standard input has the job, and the report goes last."""
    import marshal
    import posix
    import sys
    import time

    signal = __import__("_signal")  # The public module would import a dozen others.
    grace_s = 0.05  # A helper, such as multiprocessing's, ends just after its process does.
    words, variables, report = marshal.loads(sys.stdin.buffer.read())
    posix.set_inheritable(report, False)
    posix.dup2(posix.open("/dev/null", posix.O_RDONLY | posix.O_CLOEXEC), 0)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)

    def numbers_in(path: str) -> list[int]:
        try:
            with open(path, "rb") as file:
                return [int(word) for word in file.read().split()]
        except OSError:
            return []

    began = time.perf_counter()
    if not (pid := posix.fork()):
        try:
            posix.execve(words[0], words, variables)
        except OSError as error:
            posix.write(2, f"{words[0]}: {error.strerror}\n".encode(errors="replace"))
        posix._exit(127)
    usages = []
    # Orphans come here too. The process itself is left unreaped, so that /proc still has it.
    while (ended := posix.waitid(posix.P_ALL, 0, posix.WEXITED | posix.WNOWAIT)) is not None:
        if ended.si_pid == pid:
            break
        usages.append(posix.wait4(ended.si_pid, 0)[2])
    wall_s = time.perf_counter() - began
    running_ns, queued_ns = numbers_in(f"/proc/{pid}/schedstat")[:2] or (0, 0)
    _, status, usage = posix.wait4(pid, 0)
    usages.append(usage)

    left_running, me = False, posix.getpid()
    while children := numbers_in(f"/proc/{me}/task/{me}/children"):
        is_overdue = time.perf_counter() > began + wall_s + grace_s
        for child in children:
            orphan, _, usage = posix.wait4(child, posix.WNOHANG)
            if orphan:
                usages.append(usage)
            elif is_overdue:
                left_running = True
                posix.kill(child, signal.SIGKILL)
        time.sleep(0.001)
    facts = {
        "status": posix.waitstatus_to_exitcode(status),
        "wall_s": wall_s,
        "cpu_s": sum(usage.ru_utime + usage.ru_stime for usage in usages),
        "main_thread_s": running_ns * 1e-9,
        "queued_s": queued_ns * 1e-9,
        "peak_bytes": max(u.ru_maxrss for u in usages) * (1 if sys.platform == "darwin" else 1024),
        "left_running": left_running,
    }
    posix.write(report, marshal.dumps(facts))
