"""Passes tfbuf tensors through SciPy and scikit-learn, which hand tfbuf tensors back.

Both are written to the Array API standard, and use it once they are told to.
"""

import os

# SciPy reads this when it is imported, and scikit-learn requires it too.
os.environ["SCIPY_ARRAY_API"] = "1"

import sklearn
from scipy import cluster, fft, integrate, special, stats
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import tfbuf


def through_scipy(xp):
    time = xp.linspace(0, 1, 64, endpoint=False)
    wave = xp.sin(2 * xp.pi * 5 * time)
    table = xp.reshape(wave + time, (16, 4))
    return {
        "strongest frequency": xp.argmax(xp.abs(fft.rfft(wave))),
        "mean power": integrate.trapezoid(wave**2, time),
        "softmax": special.softmax(table, axis=1)[0, ...],
        "logsumexp": special.logsumexp(table, axis=0),
        "z-scores": stats.zscore(table)[0, ...],
        "p-values": stats.ttest_1samp(table, 0.0).pvalue,
        "whitened": cluster.vq.whiten(table)[0, ...],
    }


def through_sklearn(xp):
    images, labels = map(xp.asarray, load_digits(return_X_y=True))
    with sklearn.config_context(array_api_dispatch=True):
        train, test, train_labels, test_labels = train_test_split(images, labels, random_state=0)
        features = make_pipeline(MinMaxScaler(), PCA(30, svd_solver="full")).fit(train)
        train, test = features.transform(train), features.transform(test)
        predicted = LinearDiscriminantAnalysis().fit(train, train_labels).predict(test)
        ridge = Ridge(solver="svd").fit(train, xp.astype(train_labels, xp.float64))
        return {
            "explained variance": features[-1].explained_variance_ratio_[:4],
            "predicted digits": predicted[:10],
            "ridge predictions": ridge.predict(test)[:4],
            "accuracy": xp.asarray(accuracy_score(test_labels, predicted)),
        }


def results(xp):
    return through_scipy(xp) | through_sklearn(xp)


if __name__ == "__main__":
    for name, result in results(tfbuf).items():
        print(f"{name}: {result!r}")
