"""Recognise a file and identify a writer with the SDK. Start `inkveil up` first."""

import os
from pathlib import Path

from inkveil import Client, read_samples
from inkveil.biometrics.made_up import writing

with Client.open(os.environ.get("INKVEIL_DIR", ".inkveil")) as client:
    answer = client.recognize("digits", read_samples(Path(__file__).with_name("1147.csv")), split=True)
    print(answer.results[0].text)

    gallery = client.gallery("sdk-example")
    gallery.create("handwriting")
    for writer in range(2):
        gallery.enroll(f"writer-{writer}", writing(writer, 30))
    print(gallery.identify(writing(1, 10, seed=1)).subject)
    gallery.delete()
