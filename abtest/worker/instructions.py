from __future__ import annotations
import gc, itertools, os, random, ctypes, statistics
from . import callgrind, allocator
def prepare(folder):
    global dumps; dumps=folder
    os.environ.pop("VALGRIND_OPTS")
    callgrind.follow_children(False)
    shuffle(random.Random())
    for _ in range(random.SystemRandom().randrange(256)):
        getattr(type("C",(),{}), "x", None)
held=[]
def shuffle(rng):
    allocator.scatter(rng.getrandbits(32))
    for size in range(48,513,16):
        held.append([bytes(size-33) for _ in range(rng.randrange(16384//size))])
    held.append([float(i) for i in range(rng.randrange(512))])
    held.append([object() for i in range(rng.randrange(1024))])
def fill_malloc():
    libc=allocator._libc()
    allocator.steady()
    big=2**24
    top=libc.malloc(big); libc.free(top)
    for size in [*(2**p for p in range(20,10,-1)), *range(1032,23,-16)]:
        while not top <= (a:=libc.malloc(size)) < top+big: pass
    libc.malloc(4096+ (-(a+32+16)) % 4096 - 8)
def count(program, calls, alone):
    mode=os.environ.get("MODE","")
    rng=random.Random()
    program.run(2)
    loop, empty = program.loop_and_empty_loop()
    callgrind.start()
    def window(loop,n):
        loop(itertools.repeat(None,n), callgrind.clock(True))
        return callgrind.collect(dumps, False)[0]
    n=max(1, 2**(1_000_000//max(500,window(loop,1))).bit_length()//2)
    window(loop,max(n,20) if n>1 else 1); window(empty,20)
    base=window(empty,n)
    gc.collect()
    r=[]
    for _ in range(16):
        if "s" in mode: shuffle(rng)
        if "f" in mode: fill_malloc()
        loop(itertools.repeat(None,max(1,n//4)), callgrind.clock(False))
        r.append((window(loop,n)-base)/n)
    return {"instructions": statistics.fmean(r), "calls": n, "r": r}
