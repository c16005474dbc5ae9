"""The check that a test left nothing in the kernel can fail, and tells a neighbour's recorder from its own."""
from harness import TOKEN, KernelCase, abandoned, build, kernel_names
from neighbours import SharedCase


class OwnRecorder(KernelCase):
    def test_one_that_still_runs_is_noticed(self):
        recorder = self.start_recorder("-e", "ticker:tick", "-b", build("ticker.c"))
        self.assertEqual(len(self.guardians()), 1)
        self.assertRaises(AssertionError, self.assert_kernel_as_before)
        self.finish(recorder)


class Leftovers(SharedCase):
    def test_an_orphan_is_told_from_a_running_recorder(self):
        self.start_recorder("-e", "ticker:tick", "-b", self.ticker)
        token = self.make_orphan()
        new = kernel_names() - self.names_before
        self.assertEqual(len({TOKEN.search(name)[0] for name in new}), 2)
        self.assertEqual(abandoned(new), {name for name in new if token in name})
        self.assertEqual(len(abandoned(new)), 3)
