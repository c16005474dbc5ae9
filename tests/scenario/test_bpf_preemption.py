"""A BPF program's thread can lose its CPU to another thread that runs the same program."""
import platform
import re
from pathlib import Path

from harness import KERNEL, KernelCase, build

# How the kernel's x86-64 code finds a stack that belongs to the CPU: add r9, gs:[this_cpu_off].
PER_CPU_STACK = "65 4c 03 0c 25"


class Preemption(KernelCase):
    engine = "bpf"

    def assert_stack_is_the_threads(self, recorder):
        """Checked before any hit, since hits that share a stack can damage the kernel."""
        details = [path.read_text() for path in Path(f"/proc/{recorder.pid}/fdinfo").iterdir()]
        [program] = [re.search(r"prog_id:\s*(\d+)", text)[1] for text in details if "prog_type:\t2\n" in text]
        code = self.execute(build("bpf/machine_code.c", "-lbpf"), program).stdout
        self.assertGreater(len(code), 1000)
        self.assertFalse(PER_CPU_STACK in code, "the program has one stack for each CPU")

    def test_the_search_finds_the_stack_of_a_program_that_takes_no_care(self):
        code = self.execute(build("bpf/machine_code.c", "-lbpf")).stdout
        self.assertEqual(PER_CPU_STACK in code, KERNEL >= (6, 13) and platform.machine() == "x86_64", code)

    def test_hits_that_are_under_way_on_one_cpu_keep_their_own_values(self):
        sleepers = self.start(build("bpf/sleepers.c"))
        sleepers.stdout.readline()
        recorder = self.start_recorder("-e", "sleepers:hit(index,text:str,number)", "-p", sleepers.pid)
        self.assert_stack_is_the_threads(recorder)
        threads = [tuple(map(int, line.split())) for line in sleepers.communicate("\n")[0].splitlines()]
        self.finish(recorder, sending=None)
        self.assertEqual(len(threads), 8)
        self.assertCountEqual([(hit["tid"], hit["args"]) for hit in self.hits()],
                              [(tid, {"index": index, "text": f"text of {index}", "number": 1000 + index})
                               for index, tid in threads])
