"""What differs between TorchRL releases. The version decides, never whether an import works."""

from importlib import import_module, metadata

import pytest
from packaging.version import Version

_INSTALLED = Version(Version(metadata.version("torchrl")).base_version)

# Today's name -> its module, the release that brought the name, and the name before that.
_RENAMED = {
    "Bounded": ("torchrl.data", "0.6", "BoundedTensorSpec"),
    "Unbounded": ("torchrl.data", "0.6", "UnboundedContinuousTensorSpec"),
    "Categorical": ("torchrl.data", "0.6", "DiscreteTensorSpec"),
    "MultiCategorical": ("torchrl.data", "0.6", "MultiDiscreteTensorSpec"),
    "OneHot": ("torchrl.data", "0.6", "OneHotDiscreteTensorSpec"),
    "Binary": ("torchrl.data", "0.6", "BinaryDiscreteTensorSpec"),
    "Composite": ("torchrl.data", "0.6", "CompositeSpec"),
    "NonTensor": ("torchrl.data", "0.6", "NonTensorSpec"),
    "Collector": ("torchrl.collectors", "0.11", "SyncDataCollector"),
    "MultiSyncCollector": ("torchrl.collectors", "0.11", "MultiSyncDataCollector"),
    "MultiAsyncCollector": ("torchrl.collectors", "0.11", "MultiaSyncDataCollector"),
}


def since(release):
    return Version(release) <= _INSTALLED


def needs(release, feature):
    """Skip on the releases that predate a feature."""
    return pytest.mark.skipif(not since(release), reason=f"{feature} came with torchrl {release}")


def fixed_in(release, fault):
    """Expect a failure, and accept no pass, on the releases that are known to have a fault."""
    return pytest.mark.xfail(not since(release), reason=f"before torchrl {release}, {fault}", strict=True)


def make(name, *args, **kwargs):
    """Build a class that was renamed, by the name that the installed release has for it."""
    module, release, old_name = _RENAMED[name]
    return getattr(import_module(module), name if since(release) else old_name)(*args, **kwargs)
