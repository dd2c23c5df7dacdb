"""A server whose power can be cut. tests/disk_model.cc records what its disk has really kept."""

import shutil
from pathlib import Path

from rig import BUILD, Server


class PoweredServer(Server):
    def __init__(self, folder: Path, *flags: str) -> None:
        self._disk = folder / "disk"
        self._disk.mkdir()
        model = BUILD / "tests/libdisk_model.so"
        assert model.exists(), "build the target disk_model"
        environment = {"LD_PRELOAD": str(model), "LOOPWISE_TEST_DISK": str(self._disk)}
        super().__init__(folder, *flags, env=environment)

    def slow_disk(self, slow: bool) -> None:
        """Holds back the syncs of the database's log, or lets them through again."""
        if slow:
            (self._disk / "slow").touch()
        else:
            (self._disk / "slow").unlink(missing_ok=True)

    def cut_power(self) -> None:
        """Kills the server, throws away all that it had not synced, and starts it again."""
        self.kill()
        self.slow_disk(False)
        folder = self.data_dir.parent
        kept = folder / "kept"
        self._rebuild(str(folder.stat().st_ino), kept, only=self.data_dir.name)
        shutil.rmtree(self.data_dir)
        (kept / self.data_dir.name).rename(self.data_dir)
        kept.rmdir()
        self._start_afresh()

    def _rebuild(self, inode: str, folder: Path, only: str | None = None) -> None:
        folder.mkdir()
        for line in self._synced(inode).decode().splitlines():
            entry, kind, name = line.split(" ", 2)
            if entry == "0" or only not in (None, name):
                continue
            if kind == "d":
                self._rebuild(entry, folder / name)
            else:
                (folder / name).write_bytes(self._synced(entry))

    def _synced(self, inode: str) -> bytes:
        path = self._disk / f"{inode}.synced"
        return path.read_bytes() if path.exists() else b""

    def _start_afresh(self) -> None:
        """What the server finds after a power cut is on the disk, whether it syncs it or not."""
        shutil.rmtree(self._disk)
        self._disk.mkdir()
        for path in [self.data_dir.parent, self.data_dir, *self.data_dir.rglob("*")]:
            record = self._disk / f"{path.stat().st_ino}.synced"
            if path.is_dir():
                lines = (
                    f"{entry.stat().st_ino} {'d' if entry.is_dir() else 'f'} {entry.name}\n"
                    for entry in path.iterdir()
                )
                record.write_text("".join(lines))
            else:
                shutil.copyfile(path, record)
                record.with_suffix(".pin").hardlink_to(path)
        self.start()
