<?xml version='1.0' encoding='utf-8'?>
<testsuites name="kubeproof" time="83.358" tests="41" failures="0" errors="0" skipped="0">
  <testsuite name="broadcastjob" timestamp="2026-12-31T20:56:15+00:00" tests="41" failures="0" errors="0" skipped="0">
    <testcase name="BJ-00 test_runs_to_completion_on_real_and_fake_nodes" classname="broadcastjob" time="10.800" />
    <testcase name="BJ-01 test_one_pod_per_node" classname="broadcastjob" time="2.782" />
    <testcase name="BJ-02 test_pods_carry_the_template_and_their_owner" classname="broadcastjob" time="8.986" />
    <testcase name="BJ-03 test_taints" classname="broadcastjob" time="3.715" />
    <testcase name="BJ-04 test_node_selector" classname="broadcastjob" time="1.955" />
    <testcase name="BJ-05 test_node_affinity" classname="broadcastjob" time="4.969" />
    <testcase name="BJ-06 test_cordoned_nodes" classname="broadcastjob" time="2.484" />
    <testcase name="BJ-07 test_nodes_that_are_too_small" classname="broadcastjob" time="3.039" />
    <testcase name="BJ-08 test_no_eligible_node" classname="broadcastjob" time="2.191" />
    <testcase name="BJ-09 test_a_new_node_gets_a_pod" classname="broadcastjob" time="9.792" />
    <testcase name="BJ-10 test_a_node_that_comes_to_fit" classname="broadcastjob" time="7.870" />
    <testcase name="BJ-11 test_a_node_that_stops_fitting" classname="broadcastjob" time="6.782" />
    <testcase name="BJ-12 test_a_deleted_node" classname="broadcastjob" time="10.107" />
    <testcase name="BJ-13 test_parallelism_caps_active_pods" classname="broadcastjob" time="3.542" />
    <testcase name="BJ-14 test_a_percentage_is_rounded_up" classname="broadcastjob" time="7.121" />
    <testcase name="BJ-15 test_parallelism_can_change" classname="broadcastjob" time="7.821" />
    <testcase name="BJ-16 test_a_job_created_paused" classname="broadcastjob" time="2.387" />
    <testcase name="BJ-17 test_pausing_a_running_job" classname="broadcastjob" time="6.794" />
    <testcase name="BJ-18 test_completes_when_every_pod_has_succeeded" classname="broadcastjob" time="7.552" />
    <testcase name="BJ-19 test_a_completed_job_stays_as_it_is" classname="broadcastjob" time="7.740" />
    <testcase name="BJ-20 test_a_never_job_keeps_running" classname="broadcastjob" time="7.685" />
    <testcase name="BJ-21 test_the_deadline_fails_a_job" classname="broadcastjob" time="8.220" />
    <testcase name="BJ-22 test_the_deadline_passes_during_a_pause" classname="broadcastjob" time="3.987" />
    <testcase name="BJ-23 test_time_to_live" classname="broadcastjob" time="10.965" />
    <testcase name="BJ-24 test_fail_fast" classname="broadcastjob" time="6.817" />
    <testcase name="BJ-25 test_continue" classname="broadcastjob" time="9.094" />
    <testcase name="BJ-26 test_pause_on_failure" classname="broadcastjob" time="8.278" />
    <testcase name="BJ-27 test_restart_limit" classname="broadcastjob" time="9.500" />
    <testcase name="BJ-28 test_a_deleted_pod_is_replaced" classname="broadcastjob" time="7.595" />
    <testcase name="BJ-29 test_deleting_a_job" classname="broadcastjob" time="5.882" />
    <testcase name="BJ-30 test_other_pods_are_left_alone" classname="broadcastjob" time="11.988" />
    <testcase name="BJ-31 test_a_new_image_is_for_later_pods_only" classname="broadcastjob" time="3.664" />
    <testcase name="BJ-32 test_catches_up_after_a_restart" classname="broadcastjob" time="4.284" />
    <testcase name="BJ-33 test_defaults" classname="broadcastjob" time="1.076" />
    <testcase name="BJ-34 test_contradictions_are_refused" classname="broadcastjob" time="2.154" />
    <testcase name="BJ-35 test_unusable_names_and_templates_are_refused" classname="broadcastjob" time="9.160" />
    <testcase name="BJ-36 test_refused_pods_are_not_active" classname="broadcastjob" time="6.104" />
    <testcase name="BJ-37 test_refused_pods_are_tried_again" classname="broadcastjob" time="9.601" />
    <testcase name="BJ-38 test_a_deadline_and_a_time_to_live" classname="broadcastjob" time="3.650" />
    <testcase name="BJ-39 test_a_percentage_follows_the_nodes" classname="broadcastjob" time="6.597" />
    <testcase name="BJ-40 test_the_restart_limit_under_pause" classname="broadcastjob" time="9.742" />
  </testsuite>
</testsuites>