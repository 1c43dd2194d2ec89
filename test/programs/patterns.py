"""patterns.py mpi|gloo KIND [SECONDS]: as patterns.c, with mpi4py or with PyTorch."""
import sys
import threading
import time

library, kind = sys.argv[1:3]
if library == "mpi":
    from mpi4py import MPI
    rank, barrier = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.Barrier
else:
    import torch
    torch.distributed.init_process_group("gloo")
    rank, barrier = torch.distributed.get_rank(), torch.distributed.barrier
barrier()
end = time.monotonic() + float(sys.argv[3] if sys.argv[3:] else 0)


def lock():
    held = threading.Lock()
    with held, held:
        pass


def sleep():
    time.sleep(1e6)


def recv():
    torch.distributed.recv(torch.ones(1), 0)


def lock_beside_loader():
    batches = iter(torch.utils.data.DataLoader(range(1000), num_workers=1))
    next(batches)
    lock()


def compute():
    while time.monotonic() < end:
        sum(range(10000))


def train():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
    goes_on = torch.ones(1)
    while goes_on.item():
        model(torch.ones(8, 64)).sum().backward()
        goes_on.fill_(time.monotonic() < end)
        torch.distributed.all_reduce(goes_on, torch.distributed.ReduceOp.MIN)


if rank == 1 or kind == "train":
    globals()[kind]()
barrier()
if library == "gloo":
    torch.distributed.destroy_process_group()
