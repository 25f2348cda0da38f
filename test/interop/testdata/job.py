"""Sums the squares of 0 to 9999 by their last digit, and writes the sums to argv[1]."""

import json
import sys
from operator import add
from pathlib import Path

from pyspark import SparkContext

with SparkContext(appName="squares") as spark:
    sums = (
        spark.parallelize(range(10_000), 4)
        .map(lambda n: (n % 10, n * n))
        .reduceByKey(add, 3)
        .collectAsMap()
    )
    answer = {"master": spark.master, "application": spark.applicationId, "sums": sums}

Path(sys.argv[1]).write_text(json.dumps(answer))
