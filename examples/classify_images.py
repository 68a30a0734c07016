"""Image classification in a Pipeline, with a grid search."""

import cv2
import numpy as np
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from superpix import SuperpixelVectorizer


def extract_patches(photos, patch_count):
    """Return `patch_count` patches of each photo, and the photo index of each patch."""
    patches = [
        extract_patches_2d(photo, (64, 64), max_patches=patch_count, random_state=0)
        for photo in photos
    ]
    return np.concatenate(patches), np.repeat(np.arange(len(photos)), patch_count)


photos = load_sample_images().images
X_train, y_train = extract_patches([photo[:, :320] for photo in photos], 60)
X_test, y_test = extract_patches([photo[:, 320:] for photo in photos], 12)

pipeline = make_pipeline(
    SuperpixelVectorizer(), StandardScaler(), LogisticRegression(max_iter=1000)
)
grid = {"superpixelvectorizer__n_segments": [8, 32], "superpixelvectorizer__levels": [1, 2]}
search = GridSearchCV(pipeline, grid, cv=3).fit(X_train, y_train)
print(search.best_params_, f"accuracy {search.score(X_test, y_test):.2f}")

sorted_patches = X_test[np.argsort(search.predict_proba(X_test)[:, 1])]
cv2.imwrite(
    "classify_images.png",
    np.vstack([np.hstack(row) for row in np.split(sorted_patches, 2)])[:, :, ::-1],
)
