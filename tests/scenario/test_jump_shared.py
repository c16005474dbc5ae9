"""The other engines' tests of values and processes, as far as they launch a dynamic 64-bit command."""
import test_bpf_values
import test_expressions
import test_processes
import test_signature_rules
import test_value_notes
import test_values
from unprivileged import with_jump

Portable = with_jump("Portable", test_values.Portable)
Types = with_jump("Types", test_values.Types)
Builds = with_jump("Builds", test_values.Builds, "test_gcc_with_four_linkers",
                   "test_without_relro_and_with_large_pages")
Symbols = with_jump("Symbols", test_values.Symbols,
                    "test_one_probe_in_a_program_and_its_library_with_a_copy_relocation")
Memory = with_jump("Memory", test_bpf_values.Memory, "test_absent_pages_are_read_and_bad_addresses_are_null",
                   "test_text_is_whole_up_to_64_kib", "test_a_record_is_cut_to_fit_a_small_buffer")
Expressions = with_jump("Expressions", test_expressions.Expressions)
Processes = with_jump("Processes", test_processes.Processes, "test_fork_exec_rename_and_exit",
                      "test_inside_a_pid_namespace", "test_processes_that_live_a_moment",
                      "test_status_is_that_of_the_process_whichever_thread_ends_last",
                      "test_target_that_never_runs_the_binary_is_told_so",
                      "test_daemon_is_recorded_after_the_command_ends")
LateCode = with_jump("LateCode", test_processes.LateCode,
                     "test_library_of_lld_has_its_semaphore_from_its_first_instruction")
RandomNotes = with_jump("RandomNotes", test_value_notes.Random, "test_position_independent", "test_at_fixed_addresses")
Notes = with_jump("Notes", test_value_notes.Notes, "test_sites_of_one_probe_with_different_semaphores_and_sizes",
                  "test_unsafe_sites_are_left_out_with_a_warning", "test_a_long_nop")
Rules = with_jump("Rules", test_signature_rules.Rules)
