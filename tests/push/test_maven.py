"""`gate init` for Maven, with Debian's folder of Java packages in the place of the remote repository."""

from pathlib import Path

import pytest
from harness import as_user, need

PACKAGES = Path("/usr/share/maven-repo")
PLUGINS = PACKAGES / "org/apache/maven/plugins"
POM = """
    <project>
      <modelVersion>4.0.0</modelVersion>
      <groupId>demo</groupId><artifactId>demo</artifactId><version>1</version>
      <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
      <dependencies>
        <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
      </dependencies>
      <build><plugins>{plugins}</plugins></build>
    </project>
"""
MIRROR = f"<settings><mirrors><mirror><id>debian</id><mirrorOf>*</mirrorOf><url>file://{PACKAGES}</url></mirror></mirrors></settings>"
SOURCE = 'public class SumTest { @org.junit.Test public void adds() { System.out.println("it ran"); } }'


def plugin(name):
    jars = sorted(PLUGINS.glob(f"maven-{name}-plugin/*/*.jar"))
    if not jars:
        pytest.skip(f"Maven's {name} plugin is not installed: .ci/run does that")
    return f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{jars[-1].parent.name}</version></plugin>"


@as_user
def test_setup_fetches_all_that_the_tests_need_and_runs_none(project):
    need("mvn")
    project.env["MAVEN_OPTS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # which halves its time
    project.write("pom.xml", POM.format(plugins="".join(map(plugin, ("resources", "compiler", "surefire")))))
    project.write("src/test/java/SumTest.java", SOURCE)
    project.write(project.home / ".m2/settings.xml", MIRROR)
    assert project.gate("init").status == 0
    setup = project.gate("setup")
    assert (setup.status, "it ran" in setup.stdout) == (0, False)
    run = project.gate("run")
    assert (run.status, run.outcomes) == (0, {"SumTest::adds": "passed"})
