"""Finding a pretrained model by name or folder, and saying exactly which one it is. Imports no torch."""

from collections.abc import Mapping
from pathlib import Path

from actloc.errors import UserError, did_you_mean
from actloc.files import digest, sha256, unbarred

LONGEST_WAIT = 86_400  # seconds


def model_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix in {".json", ".safetensors", ".bin"})


def local_files(name: str) -> list[Path]:
    """Those of a model that is not from the hub, to watch for a change."""
    return sorted(path for path in [Path(name), *Path(name).glob("[!.]*")] if path.is_file())


def has_weights(folder: Path) -> bool:
    return any(path.suffix != ".json" for path in model_files(folder))


def locate(name: str, revision: str | None = None) -> Path:
    """The folder of a model: a folder itself, or `owner/name[@revision]` on the Hugging Face hub."""
    if unbarred(Path(name)).is_dir():
        folder = Path(name)
    else:
        repository, _, pinned = name.partition("@")
        folder = _from_hub(repository, revision or pinned or None)
    if not (has_weights(folder) and (folder / "config.json").exists()):
        raise UserError(f"model {name}: has no config.json with .safetensors or .bin weights beside it")
    return folder


def revision_of(name: str, folder: Path) -> str:
    """The hub's commit, or for a user's folder a fingerprint of its content."""
    if Path(name).is_dir():
        return digest({path.name: sha256(path) for path in model_files(folder)})
    return folder.name


def _from_hub(repository: str, revision: str | None) -> Path:
    from huggingface_hub import constants, snapshot_download

    # Some mirrors' users set a wait of years, which overflows the HTTP client's timer.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)

    def snapshot(weights: str, offline: bool) -> Path:
        patterns = ["*.json", weights]
        return Path(
            snapshot_download(
                repository, revision=revision, allow_patterns=patterns, local_files_only=offline
            )
        )

    failure: Exception | None = None
    # What is already here comes first: a run needs no network, and its model does not change unasked.
    for offline in (True, False):
        try:
            for weights in ("*.safetensors", "pytorch_model*.bin"):
                if has_weights(folder := snapshot(weights, offline)):
                    return folder
        except Exception as error:  # the hub client raises its own, HTTP and OS errors
            failure = error
    reason = str(failure).strip().partition("\n")[0]
    raise UserError(
        f"model {repository}: is not a folder, and could not be downloaded from huggingface.co ({reason}). "
        "Check the name and the network, or download it elsewhere and give its folder as `model`."
    )


def subject_ids(classes: Mapping[int, str], subjects: list[str], model: str) -> dict[int, int]:
    """For each of the detector's classes that is to be followed, its position in `subjects`."""
    names = {int(number): name.casefold() for number, name in classes.items()}
    position = {subject.casefold(): index for index, subject in enumerate(subjects)}
    for subject in subjects:
        if subject.casefold() not in names.values():
            known = ", ".join(sorted(set(names.values()) - {"n/a"}))
            raise UserError(
                f"`subjects`: the detector {model} has no class '{subject}'."
                f"{did_you_mean(subject, names.values())} It knows: {known}. "
                "`subjects: frame` follows the whole picture instead."
            )
    return {number: position[name] for number, name in names.items() if name in position}
