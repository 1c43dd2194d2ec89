"""A torch.distributed program that knows nothing of its launcher, and fails on its first attempt.

    mpirun --torch --restarts 1 -H a:2,b:2 python3 allreduce.py
"""
import os
import socket

import torch  # type: ignore
import torch.distributed as dist  # type: ignore

attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank()])
dist.all_reduce(total)
if attempt == "0" and dist.get_rank() == 1:
    raise SystemExit("rank 1 fails, to show a restart")
dist.barrier()
print(f"rank {dist.get_rank()} of {dist.get_world_size()} on {socket.gethostname()}: sum {total.item()}, restart {attempt}")
dist.destroy_process_group()
