"""The model in use, the one before it, and the swap from one to the next."""

import contextlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import msgspec
from msgspec.structs import replace

from fleetlens_core.errors import FleetlensError
from fleetlens_core.files import write_atomically
from fleetlens_core.messages.status import ModelState
from fleetlens_core.messages.transfer import FileRef, Sha256
from fleetlens_device.clock import uptime
from fleetlens_device.settings import UnitSettings
from fleetlens_device.uplink.downloads import Download, sha256_of
from fleetlens_models.runtime import Model, ModelError

log = logging.getLogger(__name__)

SECOND_TRY_SECONDS = 600.0


class _HasModel(Protocol):
    model: Model


Judge = TypeVar("Judge", bound=_HasModel)


class _Record(msgspec.Struct, frozen=True):
    """Replacing this file is the swap. A model is named by its hash, and None is the installed one."""

    format: int = 1
    current: Sha256 | None = None
    previous: Sha256 | None = None
    trying: Sha256 | None = None  # still set at a start only if the unit died while trying it
    interrupted: Sha256 | None = None  # it did so once before
    refused: Sha256 | None = None
    refusal: str | None = None


class ModelVersions(Generic[Judge]):
    """`want` and `download` are for the uplink's thread, and `swap` for the one that judges."""

    def __init__(
        self, settings: UnitSettings, load: Callable[[Path | None], Judge], test: Callable[[Judge], None]
    ) -> None:
        self.warning: str | None = None
        self._folder = settings.state_folder / "models"
        self._installed = Path(settings.model) if settings.model else None
        self._installed_sha256: str | None = None
        self._load = load
        self._test = test
        self._wanted: FileRef | None = None
        self._has_orders = False
        self._setback: tuple[str | None, str, float] | None = None  # which model, why, and until when
        self._record = _Record()
        with contextlib.suppress(OSError, ValueError):  # the server will say again which model it wants
            self._record = msgspec.json.decode((self._folder / "record.json").read_bytes(), type=_Record)
        if self._record.trying:
            self._note_interruption(self._record.trying)
        self.judge = self._open_last_good()

    @property
    def state(self) -> ModelState:
        model, (refused, refusal) = self.judge.model, self._refusal() or (None, None)
        return ModelState(model.name, model.sha256, refused, refusal[:300] if refusal else None)

    def want(self, model: FileRef | None) -> None:
        self._wanted, self._has_orders = model, True

    def download(self) -> Download | None:
        wanted = self._wanted
        if wanted is None or not self._is_due(wanted.sha256) or self._is_here(wanted.sha256):
            return None

        def arrive(path: Path) -> None:
            self._folder.mkdir(exist_ok=True)
            with path.open("rb") as file:
                os.fsync(file.fileno())
            path.replace(self._path_of(wanted.sha256))

        # The fault may lie on the server, and be mended there, so it is tried again the next day.
        return Download(wanted, arrive, lambda reason: self._set_back(wanted.sha256, reason, 86_400))

    def swap(self) -> bool:
        """Move to the wanted model, if it is here and passes its tests."""
        wanted = self._wanted.sha256 if self._wanted else None
        if not self._has_orders:
            return False
        if self._record.refused not in (None, wanted):  # so that publishing it anew gives it a new chance
            self._save_if_possible(replace(self._record, refused=None, refusal=None, interrupted=None))
        if not (self._is_due(wanted) and self._is_here(wanted)):
            return False
        sha256, before = None if wanted == self._installed_sha256 else wanted, self._record
        try:
            if sha256:
                self._save(replace(before, trying=sha256))
            judge = self._open(sha256, test=sha256 not in (None, before.previous))
            self._save(_Record(current=sha256, previous=before.current))
        except OSError as error:
            self._record = before
            self._set_back(wanted, f"it cannot be saved ({error.strerror})", SECOND_TRY_SECONDS)
            return False
        except _DamagedError:
            self._save_if_possible(before)  # the file is gone, and so is fetched again
            return False
        except FleetlensError as error:
            self._save_if_possible(replace(before, refused=sha256, refusal=str(error)))
            self._set_back(wanted, str(error), 0 if sha256 else SECOND_TRY_SECONDS)
            self._tidy()
            return False
        self.judge, self.warning, self._setback = judge, None, None
        log.info("Now running the model %s", judge.model.name)
        self._tidy()
        return True

    def _refusal(self) -> tuple[str | None, str | None] | None:
        if self._record.refused:
            return self._record.refused, self._record.refusal
        wanted = self._wanted.sha256 if self._wanted else None
        if (
            (setback := self._setback)
            and uptime() < setback[2]
            and (setback[0] == wanted or not self._has_orders)
        ):
            return setback[:2]
        return None

    def _is_due(self, sha256: str | None) -> bool:
        if sha256 in (self._record.current, self.judge.model.sha256):
            return False
        refusal = self._refusal()
        return refusal is None or refusal[0] != sha256

    def _is_here(self, sha256: str | None) -> bool:
        return sha256 is None or sha256 == self._installed_sha256 or self._path_of(sha256).exists()

    def _open(self, sha256: str | None, *, test: bool = False) -> Judge:
        if sha256 is None:
            judge = self._load(self._installed)
            self._installed_sha256 = judge.model.sha256
            return judge
        path = self._path_of(sha256)
        if not _is_whole(path, sha256):
            path.unlink(missing_ok=True)
            raise _DamagedError("its file on the unit is damaged")
        try:
            judge = self._load(path)
            if test:
                self._test(judge)
        except FleetlensError as error:
            raise ModelError(str(error).replace(str(path), "it")) from error
        except Exception as error:  # a model of the wrong shape can fail in any way
            raise ModelError(f"it failed the self-test: {error!r}") from error
        return judge

    def _open_last_good(self) -> Judge:
        while sha256 := self._record.current:
            try:
                return self._open(sha256)
            except FleetlensError as error:
                self.warning = f"Fell back from the model {sha256[:8]}: {error}"
                log.warning("%s", self.warning)
                self._record = replace(self._record, current=self._record.previous, previous=None)
        return self._open(None)

    def _note_interruption(self, sha256: str) -> None:
        """Once may have been a power cut. Twice, the model is taken to be the cause."""
        record = replace(self._record, trying=None, interrupted=sha256)
        if self._record.interrupted == sha256:
            record = replace(record, refused=sha256, refusal="the unit stopped twice while swapping to it")
        else:
            reason = "the unit stopped while swapping to it, and will try once more"
            self._set_back(sha256, reason, SECOND_TRY_SECONDS)
        self._save_if_possible(record)

    def _set_back(self, sha256: str | None, reason: str, seconds: float) -> None:
        log.warning("The model %s is refused: %s", sha256[:8] if sha256 else "that was installed", reason)
        self._setback = (sha256, reason, uptime() + seconds)

    def _save(self, record: _Record) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / "record.json", msgspec.json.encode(record))
        self._record = record

    def _save_if_possible(self, record: _Record) -> None:
        with contextlib.suppress(OSError):
            self._save(record)
        self._record = record

    def _tidy(self) -> None:
        wanted = self._wanted.sha256 if self._wanted else None
        kept = {self._record.current, self._record.previous, wanted} - {self._record.refused}
        for path in self._folder.glob("*.onnx"):
            if path.stem not in kept:
                path.unlink(missing_ok=True)

    def _path_of(self, sha256: str) -> Path:
        return self._folder / f"{sha256}.onnx"


class _DamagedError(ModelError):
    pass


def _is_whole(path: Path, sha256: str) -> bool:
    try:
        return sha256_of(path) == sha256
    except OSError:
        return False
