"""A discrete-event simulation of patients who queue at the departments of a clinic."""

from __future__ import annotations

import heapq
import random
import sys
from collections import deque
from dataclasses import dataclass, field
from enum import Enum


class Urgency(Enum):
    ROUTINE = 1
    URGENT = 2


@dataclass
class Patient:
    arrived: float
    urgency: Urgency
    route: list[Department]
    queued: float = 0.0


@dataclass
class Tally:
    count: int = 0
    total: float = 0.0
    longest: float = 0.0

    def add(self, value: float) -> None:
        self.count += 1
        self.total += value
        self.longest = max(self.longest, value)

    @property
    def mean(self) -> float:
        return self.total / self.count if self.count else 0.0


@dataclass
class Department:
    name: str
    free_staff: int
    minutes: float
    queue: deque[Patient] = field(default_factory=deque)
    waits: Tally = field(default_factory=Tally)

    def admit(self, clinic: Clinic, patient: Patient) -> None:
        patient.queued = clinic.now
        if patient.urgency is Urgency.URGENT:
            self.queue.appendleft(patient)
        else:
            self.queue.append(patient)
        self.serve(clinic)

    def serve(self, clinic: Clinic) -> None:
        while self.free_staff and self.queue:
            patient = self.queue.popleft()
            self.free_staff -= 1
            self.waits.add(clinic.now - patient.queued)
            clinic.schedule(Treated(clinic.now + clinic.random.uniform(0.5, 1.5) * self.minutes, self, patient))


class Event:
    def __init__(self, time: float) -> None:
        self.time = time

    def __lt__(self, other: Event) -> bool:
        return self.time < other.time

    def happen(self, clinic: Clinic) -> None:
        raise NotImplementedError


class Arrival(Event):
    def happen(self, clinic: Clinic) -> None:
        chance = clinic.random.random
        route = [department for department in clinic.departments if chance() < 0.6]
        urgency = Urgency.URGENT if chance() < 0.15 else Urgency.ROUTINE
        clinic.send_on(Patient(self.time, urgency, route))
        clinic.schedule(Arrival(self.time + clinic.random.expovariate(1.0)))


class Treated(Event):
    def __init__(self, time: float, department: Department, patient: Patient) -> None:
        super().__init__(time)
        self.department = department
        self.patient = patient

    def happen(self, clinic: Clinic) -> None:
        self.department.free_staff += 1
        self.department.serve(clinic)
        clinic.send_on(self.patient)


class Clinic:
    def __init__(self) -> None:
        self.now = 0.0
        self.random = random.Random(1)
        self.events: list[Event] = [Arrival(0.0)]
        self.stays = {urgency: Tally() for urgency in Urgency}
        self.departments = [
            Department("pharmacy", 2, 2.5),
            Department("surgery", 14, 20.0),
            Department("imaging", 6, 8.0),
            Department("laboratory", 4, 5.0),
            Department("triage", 3, 4.0),
        ]

    def schedule(self, event: Event) -> None:
        heapq.heappush(self.events, event)

    def send_on(self, patient: Patient) -> None:
        if patient.route:
            patient.route.pop().admit(self, patient)
        else:
            self.stays[patient.urgency].add(self.now - patient.arrived)

    def run(self, until: float) -> None:
        while self.now < until:
            event = heapq.heappop(self.events)
            self.now = event.time
            event.happen(self)


def main(loops: int) -> str:
    clinic = Clinic()
    clinic.run(until=10_000.0 * loops)
    tallies = [*clinic.stays.values(), *(department.waits for department in clinic.departments)]
    return f"{sum(tally.count * tally.mean + tally.longest for tally in tallies):.2f}"


if __name__ == "__main__":
    print("race: finished", main(int(sys.argv[1].removeprefix("loops="))))
