"""The pieces of work in a run, each of which leaves its result on disk, and the processes that share them."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from inkveil.lab.models.export import save_model, to_onnx
from inkveil.lab.models.tasks import Task
from inkveil.lab.models.training import Training, build, load_tensors, save_tensors
from inkveil.lab.progress import Progress

Tick = Callable[[int], None]
"""Is told how many more units of work have ended."""


@dataclass(frozen=True)
class NetworkJob:
    task: Task
    architecture: str
    trials: int = 0

    @property
    def name(self) -> str:
        return f"{self.architecture}-search{self.trials}" if self.trials else self.architecture

    @property
    def units(self) -> int:
        """Epochs, and one for the export."""
        training = 0 if self.task.has(self.name) else (self.trials + 1) * self.task.settings.epochs
        return training + (self.task.is_exported and not self.task.file(self.name, "onnx").exists())

    def __call__(self, tick: Tick) -> None:
        task, name = self.task, self.name
        if not task.has(name):
            self._train(tick)
        if task.is_exported:
            choices, weights = load_tensors(task.file(name, "pt"))
            network = build(task, self.architecture, choices)
            network.load_state_dict(weights)
            save_model(
                to_onnx(network, *task.training.inputs.shape[1:]), task.metadata, task.file(name, "onnx")
            )
            tick(1)

    def _train(self, tick: Tick) -> None:
        task, choices = self.task, {}
        if self.trials:
            from inkveil.lab.models.search import best_choices

            choices = best_choices(task, self.architecture, self.trials, tick)
        training, checkpoint = Training(task, self.architecture, choices), task.file(self.name, "checkpoint")
        for ended in training.epochs(checkpoint):
            tick(ended)
        chosen = ", ".join(f"{name.replace('_', ' ')} {value:.3g}" for name, value in choices.items())
        outcome = training.outcome(chosen)
        if task.is_exported:
            save_tensors((choices, training.network.state_dict()), task.file(self.name, "pt"))
        task.save(self.name, outcome)
        checkpoint.unlink(missing_ok=True)


@dataclass(frozen=True)
class ClassicalJob:
    """One job for all of a fold's classical models, as they share its features."""

    task: Task
    names: Sequence[str]

    @property
    def units(self) -> int:
        return sum(not self.task.has(name) for name in self.names) * self.task.settings.epochs

    def __call__(self, tick: Tick) -> None:
        from inkveil.lab.models.classical import fit_classical

        for name, outcome in fit_classical(
            self.task, [name for name in self.names if not self.task.has(name)]
        ):
            self.task.save(name, outcome)
            tick(self.task.settings.epochs)


Job = NetworkJob | ClassicalJob

_counter: Any = None
"""In a worker: the units that all workers have ended."""


def run_jobs(jobs: Sequence[Job], workers: int, progress: Progress) -> None:
    """Those that are not yet done. Several workers take one thread each, which is faster than sharing threads."""
    waiting, total = [job for job in jobs if job.units], sum(job.units for job in jobs)
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    counter = context.Value("q", 0)
    if workers == 1 or len(waiting) < 2:

        def tick(units: int) -> None:
            counter.value += units
            progress("Training", counter.value, total)

        for job in waiting:
            job(tick)
        return
    stop, stopper = context.Pipe(duplex=False)
    with ProcessPoolExecutor(workers, context, _start_worker, (counter, stop)) as pool:
        try:
            futures = [pool.submit(_work, job) for job in waiting]
            while wait(futures, timeout=0.5).not_done:
                progress("Training", counter.value, total)
        except BaseException:
            stopper.close()
            raise
    for future in futures:
        future.result()


def _start_worker(counter: Any, stop: Any) -> None:
    """A worker ends at once when its parent closes the pipe, or is killed. Its checkpoint stays."""
    global _counter
    _counter = counter
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(1)
    threadpool_limits(1)

    def watch() -> None:
        stop.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _work(job: Job) -> None:
    def tick(units: int) -> None:
        with _counter.get_lock():
            _counter.value += units

    job(tick)
