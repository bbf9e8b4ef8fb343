"""`publish.py URL VERSION NAME...` adds empty packages to ./registry, for every package manager."""

import base64
import hashlib
import io
import json
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

url, version, *names = sys.argv[1:]


def put(path, data, mode="wb"):
    path = Path("registry", path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(data.encode() if isinstance(data, str) else data)


def tar(files):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return out.getvalue()


put("cargo/config.json", json.dumps({"dl": f"{url}/cargo"}))
put("gems/versions", "" if Path("registry/gems").exists() else "---\n", "ab")
for name in names:
    crate = {"name": name, "vers": version, "deps": [], "features": {}, "cksum": "0" * 64}
    put(f"cargo/{name[:2]}/{name[2:4]}/{name}", json.dumps(crate) + "\n", "ab")

    package = {"name": name, "version": version}
    put(f"tarballs/{name}-{version}.tgz", data := tar({"package/package.json": json.dumps(package)}))
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
    dist = {"tarball": f"{url}/tarballs/{name}-{version}.tgz", "integrity": integrity}
    listing = Path("registry/npm", name)
    versions = json.loads(listing.read_text())["versions"] if listing.exists() else {}
    versions[version] = {**package, "dist": dist}
    times = dict.fromkeys(versions, "2020-01-01T00:00:00Z")
    about = {"name": name, "dist-tags": {"latest": version}, "versions": versions, "time": times}
    put(f"npm/{name}", json.dumps(about))

    wheel, info = f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    files = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    put(f"simple/{name}/{wheel}", data := zipped(files))
    link = f'<a href="{wheel}#sha256={hashlib.sha256(data).hexdigest()}">{wheel}</a>\n'
    put(f"simple/{name}/index.html", link, "ab")

    info = Path("registry/gems/info", name)
    put(f"gems/info/{name}", ("" if info.exists() else "---\n") + f"{version} |checksum:{'0' * 64}\n", "ab")
    put("gems/versions", f"{name} {version} {hashlib.md5(info.read_bytes()).hexdigest()}\n", "ab")

    put(f"git/{name}/version", version)
    commit = f"""git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm {version}
        for branch in from-{version} $(git branch --list 'from-*'); do git branch -f $branch; done"""
    subprocess.run(commit, shell=True, cwd=f"registry/git/{name}", check=True)

    module = f"go.test/{name}"
    put(f"{module}/@v/v{version}.mod", f"module {module}\n")
    put(f"{module}/@v/v{version}.zip", zipped({f"{module}@v{version}/a.go": f"package {name}\n"}))
