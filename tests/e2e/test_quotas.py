"""Real quotas on ext4 and XFS, in User-Mode Linux, since a host's kernel may have none.

It needs Debian's user-mode-linux, kmod, quota and xfsprogs, and is skipped without them.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY

MIB = 1 << 20
KERNEL = shutil.which("linux.uml")
MAKERS = {"ext4": ["mkfs.ext4", "-q", "-O", "quota,project"], "xfs": ["mkfs.xfs", "-q"]}
# A dataset of six files of 1 MiB, under a soft limit of 4 MiB and a hard one of 5.
GUEST = """#!/bin/sh
export PATH={path} TMPDIR=/mnt DANDORI_DATA=data
mount -t proc proc /proc; mount -t tmpfs tmpfs /mnt; cd /mnt
insmod {modules}/quota_tree.ko; insmod {modules}/quota_v2.ko
touch dandori; mount --bind {binary} dandori
mkdir -p disk lake/ds; mount -o usrquota,grpquota,prjquota /dev/ubda disk
for n in 1 2 3 4 5 6; do head -c 1048576 /dev/urandom > lake/ds/$n; done
ask() {{
    label=$1; shift
    setpriv --reuid 1000 --regid 1000 --groups 1000,2000 ./dandori --json catalog "$@" > said 2>&1
    echo "[$label $?] $(tr -d '\\n' < said)"
}}
ask scan scan lake
for kind in u g P; do
    mkdir -m 777 disk/$kind
    case $kind in
        u) id=1000;;
        g) id=2000; chgrp $id disk/g; chmod g+s disk/g;;
        P) id=7; chattr +P -p $id disk/P;;
    esac
    setquota -$kind $id 4096 5120 0 50 /mnt/disk
    ask $kind-fit fit ds --path disk/$kind
    ask $kind-refused sync ds disk/$kind/copy
    ask $kind-stopped sync ds disk/$kind/copy --capacity 1GB --concurrency 1
    setquota -$kind $id 0 6400 0 50 /mnt/disk
    ask $kind-resumed sync ds disk/$kind/copy --verify
    setquota -$kind $id 0 0 0 0 /mnt/disk
done
echo o > /proc/sysrq-trigger; sleep 9
"""


@pytest.mark.parametrize("file_system", MAKERS)
def test_real_quotas_bound_fit_and_sync(tmp_path, file_system):
    if not all(map(shutil.which, ["linux.uml", "insmod", "setquota", MAKERS[file_system][0]])):
        pytest.skip("needs user-mode-linux, kmod, quota and xfsprogs")
    image, guest = tmp_path / "image", tmp_path / "guest"
    with image.open("wb") as file:
        file.truncate(320 * MIB)
    subprocess.run([*MAKERS[file_system], image], check=True)
    modules = next(Path(KERNEL).parents[1].glob("lib/uml/modules/*/kernel/fs/quota"))
    guest.write_text(GUEST.format(path=os.environ["PATH"], modules=modules, binary=BINARY))
    guest.chmod(0o755)
    boot = [KERNEL, "mem=512M", "root=/dev/root", "rootfstype=hostfs", "ro", "quiet", "con=null"]
    boot += ["con0=null,fd:1", f"ubda={image}", f"init={guest}", "uml_dir=."]
    # It signals its whole process group as it ends.
    console = subprocess.run(
        boot, cwd=tmp_path, capture_output=True, text=True, start_new_session=True, timeout=300
    ).stdout
    image.unlink()
    said = {it[0]: (int(it[1]), it[2]) for it in re.findall(r"\[(\S+) (\d+)\] (.*)", console)}

    for kind in "ugP":
        steps = [said[f"{kind}-{step}"] for step in ("fit", "refused", "stopped", "resumed")]
        assert [status for status, _ in steps] == [1, 1, 2, 0], console
        fit, refused, resumed = (json.loads(steps[place][1]) for place in (0, 1, 3))
        assert 4 * MIB - 65536 < fit["available"]["bytes"] <= 4 * MIB, console
        assert 45 < fit["available"]["inodes"] <= 50 and "unread_quota" not in fit
        assert not refused["fits"] and refused["fetched"]["objects"] == 0
        assert re.search("quota exceeded|No space left", steps[2][1])
        assert resumed["whole"] and 0 < resumed["present"]["objects"] < 6
