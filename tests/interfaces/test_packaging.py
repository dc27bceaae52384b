import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support import ROOT


def test_the_wheel_holds_only_the_package_and_runs_outside_the_checkout():
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        names = wheel.namelist()
        wheel.extractall("site")
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"governance"}
    assert "governance/py.typed" in names

    script = "import governance as g, sys; print(g.__file__, g.check(sys.argv[1], tracking=False, out='out'))"
    done = subprocess.run(
        [sys.executable, "-c", script, ROOT / "specs" / "cost.yaml"],
        cwd="site",
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith(str(Path("site").absolute())), done.stderr
    assert Path("site/out/report.html").exists()
