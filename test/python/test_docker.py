"""The scripts that the Docker image and its compose file run on a new cluster."""

import shutil

from harness.minio import ACCESS_KEY, REGION, SECRET_KEY
from harness.session import Session
from tools import ROOT


def test_a_new_cluster_is_preloaded_and_has_the_sample(new_cluster, folder, bucket, monkeypatch):
    for name in ("docker/10-carbonlake.sql", "docker/20-sample.sql", "bench/demo.sql"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(ROOT / name, folder / name)
    sample = {
        "ENDPOINT": bucket.endpoint.url,
        "REGION": REGION,
        "ACCESS_KEY_ID": ACCESS_KEY,
        "SECRET_ACCESS_KEY": SECRET_KEY,
        "LOCATION": f"{bucket.url}/sales",
        "ROWS": "1000",
    }
    for name, value in sample.items():
        assert f"SAMPLE_{name}:" in (ROOT / "docker/compose.yaml").read_text()
        monkeypatch.setenv(f"SAMPLE_{name}", value)

    cluster = new_cluster()
    for script in sorted(folder.glob("docker/*.sql")):
        cluster.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", str(script))
    cluster.restart()
    with Session.open(cluster) as db:
        assert db.value("SHOW shared_preload_libraries") == "carbonlake"
        assert db.value("SELECT count(*) FROM sales JOIN shared_sales USING (order_id)") == 1000
    assert any(key.endswith(".parquet") for key in bucket.keys("sales"))
