"""--on-cpu: where the target's threads spend CPU time, and who is left alone."""
import os
import platform
import shutil
import signal
from collections import Counter

from harness import M32, SLOWNESS, KernelCase, build, wait_for
from neighbours import in_own_mounts
from test_cgroups import CgroupCase

# An emulated machine takes fewer samples a second, for longer.
HZ = int(997 / SLOWNESS)
FAST = f"--on-cpu={HZ}"


def lasting(milliseconds):
    return int(milliseconds * SLOWNESS)


def names(event):
    return [frame["function"] for frame in event["stack"]]


class SampleCase(KernelCase):
    def samples(self):
        return [event for event in self.events() if event["type"] == "sample"]

    def assert_most(self, samples, holds, least=0.8):
        self.assertGreater(len(samples), 10)
        self.assertGreater(sum(map(bool, map(holds, samples))) / len(samples), least, samples[len(samples) // 2])


class Samples(SampleCase):
    def sample(self, job, milliseconds, *flags, program=None):
        self.sdt("record", FAST, *flags, "--", program or build("hot.c"), job, lasting(milliseconds))
        return self.samples()

    def test_the_samples_add_up_to_the_cpu_time_and_have_whole_stacks(self):
        for flags in [(), M32] if platform.machine() == "x86_64" else [()]:
            done = self.sdt("record", FAST, "--", build("hot.c", *flags), "serve", lasting(400))
            samples = [sample for sample in self.samples() if "serve" in names(sample)]
            spent = sum(map(int, done.stdout.split()))
            self.assertAlmostEqual(sum(sample["period_ns"] for sample in samples) / spent, 1, delta=0.2)
            self.assert_most(samples, lambda sample: names(sample)[1:3] == ["serve", "main"], 0.9)
            self.assertEqual({(names(sample)[-1], sample.get("stack_cut")) for sample in samples}, {("_start", None)})
            self.assertEqual((self.info()["samples"], self.info()["sample_hz"]), (len(self.samples()), HZ))
            self.assertIn(f"sampling at {HZ} Hz", done.stderr)

    def test_children_that_end_within_one_period_are_sampled(self):
        self.sdt("record", "--on-cpu", "--", build("hot.c"), "fork", 600)
        samples = [sample for sample in self.samples() if "scan" in names(sample)]
        self.assertEqual({sample["period_ns"] for sample in samples}, {10**9 // 99})
        self.assertGreater(len({sample["pid"] for sample in samples}), 20)

    def test_time_in_the_kernel_is_told_apart_and_has_its_callers(self):
        self.assert_most(self.sample("kernel", 150),
                         lambda each: each["in_kernel"] and "read_zeros" in names(each), 0.6)

    def test_the_vdso_is_a_binary_like_another(self):
        samples = [each for each in self.sample("clock", 200) if each["stack"][0]["binary"] == "[vdso]"]
        # That of arm64 has names, but no call frame information.
        known = "read_clock" if platform.machine() == "x86_64" else "__kernel_clock_gettime"
        self.assert_most(samples, lambda each: known in names(each))

    def test_a_stack_goes_on_past_a_page_that_was_never_touched(self):
        self.assert_most(self.sample("hole", 150),
                         lambda each: names(each)[:3] == ["scan", "spin_under_hole", "main"], 0.6)

    def test_a_nameless_function_is_known_by_its_start(self):
        program = shutil.copy(build("hot.c"), self.folder)
        symbols = {name: (int(start, 16), int(size, 16)) for name, _, start, size in filter(
            lambda words: len(words) == 4, map(str.split, self.execute("nm", "-P", program).stdout.splitlines()))}
        self.execute("strip", program)
        start, size = symbols["scan"]
        self.assert_most(self.sample("hole", 150, program=program), lambda each: (
            names(each)[:1] == [None] and int(each["stack"][0]["address"], 16) - start in range(size) and
            each["stack"][0]["offset"] == int(each["stack"][0]["address"], 16) - start), 0.6)

    def test_another_process_of_the_same_program_is_not_sampled(self):
        other = self.start(build("hot.c"), "hole", lasting(60000))
        target = self.start(build("hot.c"), "hole", lasting(150), "wait")
        recorder = self.start_recorder(FAST, "-p", target.pid)
        target.communicate("\n")
        self.finish(recorder, sending=None)
        self.assertIsNone(other.poll())
        self.assertEqual({sample["pid"] for sample in self.samples()}, {target.pid})

    def test_an_isolated_cpu_gets_no_clock_until_the_target_may_run_there(self):
        """Only a reboot can isolate a CPU, so the kernel's list is made up."""
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("needs two CPUs")
        usual, isolated = sorted(os.sched_getaffinity(0))[:2]
        (self.folder / "isolated").write_text(f"{isolated}-{isolated},9999\n")
        target = self.start("taskset", "-c", usual, build("hot.c"), "hole", lasting(60000))
        wait_for(lambda: os.sched_getaffinity(target.pid) == {usual}, "taskset")
        recorder = self.start_recorder(FAST, "-p", target.pid,
                                       prefix=in_own_mounts("mount --bind isolated /sys/devices/system/cpu/isolated"))

        def perf_events():
            return self.execute("ls", "-l", f"/proc/{recorder.pid}/fd", status=None).stdout.count("[perf_event]")

        def sampled_cpus():
            return {event["cpu"] for event in self.events(status=None) if event["type"] == "sample"}
        wait_for(lambda: sampled_cpus() == {usual}, "a sample")
        before = perf_events()
        os.sched_setaffinity(target.pid, {isolated})
        wait_for(lambda: isolated in sampled_cpus(), "a sample on the isolated CPU")
        self.assertEqual(perf_events(), before + 1)
        self.assertIn(f"may now run on the isolated CPU {isolated};", self.finish(recorder))

    def test_lost_samples_are_counted(self):
        target = self.start(build("hot.c"), "hole", lasting(200), "wait")
        recorder = self.start_recorder(FAST, "--buffer-size", "1K", "-p", target.pid)
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        target.communicate("\n")
        recorder.send_signal(signal.SIGCONT)
        log, info = self.finish(recorder, sending=None), self.info()
        self.assertGreater(info["lost_samples"], info["samples"])
        self.assertAlmostEqual((info["lost_samples"] + info["samples"]) / 200, 1, delta=0.3)
        self.assertIn(f"{info['lost_samples']} samples lost", log)
        self.assertEqual((info["lost"], info["lost_process_events"]), (0, 0))

    def test_a_preset_turns_it_on_and_a_rate_of_0_off(self):
        (self.folder / "hot.d").write_text("#pragma sdt preset hot\n#pragma sdt record hot:*\n#pragma sdt samples\n")
        for flags, rate in ((), 99), (["--on-cpu=0"], 0), (["--engine=tracefs"], 0):
            self.sdt("record", "--preset", "./hot.d", *flags, "--", build("hot.c"), "hole", 100)
            self.assertEqual((self.info()["sample_hz"], bool(self.samples())), (rate, bool(rate)))

    def test_bad_flags_are_refused(self):
        for flags, message in ((["--on-cpu=fast"], "--on-cpu"), (["--on-cpu", "49"], "--on-cpu=49"),
                               (["--on-cpu", "--engine=tracefs"], "needs the BPF")):
            self.assertIn(message, self.sdt("record", *flags, "-p", os.getpid(), status=2).stderr)

    def test_hits_with_stacks_and_samples_share_a_recording(self):
        self.sample("serve", 200, "-g", "-e", "hot:request__start(kind:str)")
        self.assertEqual(Counter((hit["args"]["kind"], *names(hit)[:2]) for hit in self.hits()),
                         {("read", "serve", "main"): 5, ("write", "serve", "main"): 5})
        self.assert_most(self.samples(), lambda sample: "serve" in names(sample), 0.6)

    def test_a_stack_has_no_frame_that_is_not_a_caller(self):
        self.sdt("record", "-g", "-e", "hot:here", "--", build("hot.c"), "coroutine", 0)
        [hit] = self.hits()
        self.assertEqual((names(hit), hit["stack_cut"]),
                         (["callback", "without_caller"], "a frame does not lead to a caller"))


class Cgroup(CgroupCase, SampleCase):
    def test_only_its_processes_are_sampled_also_one_that_enters_later(self):
        cgroup = self.make("app.service")
        first = self.start(*self.inside(cgroup), build("hot.c"), "jit", 0)
        first.stdout.readline()
        self.start(build("hot.c"), "hole", lasting(60000))
        recorder = self.start_recorder(FAST, "--cgroup", cgroup)
        later = self.start(*self.inside(cgroup), build("hot.c"), "hole", lasting(200))
        later.wait()
        self.finish(recorder)
        self.assertEqual({sample["pid"] for sample in self.samples()} - {first.pid}, {later.pid})
        self.assert_most(self.samples(), lambda sample: names(sample)[:1] == ["scan"], 0.6)
