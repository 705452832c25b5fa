from . import datasets as datasets
from . import plots as plots
from .api.background_model import BackgroundModel as BackgroundModel
from .api.covariance import RobustCovariance as RobustCovariance
from .api.covariance import robust_covariance as robust_covariance
from .api.decompose import decompose as decompose
from .api.decomposition import Decomposition as Decomposition
from .api.layers import Layers as Layers
from .api.separate import separate as separate
from .base.errors import InputError as InputError
from .base.errors import UnreliableWarning as UnreliableWarning
from .estimators.monitor import Monitor as Monitor
from .estimators.r2pca import R2PCA as R2PCA
from .estimators.robust_pca import RobustPCA as RobustPCA
from .io.models import load as load
from .io.recordings.lazy import RecordingFile as RecordingFile
from .io.recordings.lazy import read_recording as read_recording
from .io.tables.frame import read_table as read_table

__version__: str
