"""A step in bf16 against one in fp32, on a CPU that has bf16. Usage: precision.py MODEL STEPS"""

import sys

from despur.tasks.mnli import Mnli
from measuring import milliseconds, print_hardware, ratio, take_turns
from workload import Workload


def main(model: str, steps: int) -> None:
    print_hardware()
    task = Mnli(name="mnli", hard=False, eval_rows=100)
    sides = {name: Workload(model, task, precision=name).run().step for name in ("fp32", "bf16")}
    seconds = take_turns(sides, steps)
    fp32, bf16 = seconds["fp32"], seconds["bf16"]
    print(f"{model}: fp32 takes {milliseconds(fp32)}, and bf16 {milliseconds(bf16)}")
    print(f"  bf16 is {ratio(fp32, bf16)} times as fast")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
