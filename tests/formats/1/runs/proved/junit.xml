<?xml version="1.0" encoding="utf-8"?>
<testsuites tests="1" failures="0" errors="0" skipped="0" time="0.446" name="gate">
  <testsuite tests="1" failures="0" errors="0" skipped="0" time="0.446" name="gate" timestamp="2026-12-25T17:01:49Z">
    <properties>
      <property name="gate.verdict" value="passed" />
      <property name="gate.run" value="20261225-170149-4bd8" />
      <property name="gate.machine-class" value="laptop" />
    </properties>
    <testcase classname="it" name="works" time="0.000" />
  </testsuite>
</testsuites>
