"""Searches of a map with walls and hills: breadth first, A*, and a spanning tree."""

from __future__ import annotations

import heapq
import random
import sys
from collections import deque
from collections.abc import Iterator

Cell = tuple[int, int]
SIZE = 90


class Terrain:
    def __init__(self, seed: int) -> None:
        draw = random.Random(seed).random
        self.costs = {(x, y): 1 + int(draw() * 5) for x in range(SIZE) for y in range(SIZE) if draw() > 0.2}

    def neighbours(self, cell: Cell) -> Iterator[Cell]:
        x, y = cell
        for dx, dy in (1, 0), (0, 1), (-1, 0), (0, -1):
            neighbour = (x + dx, y + dy)
            if neighbour in self.costs:
                yield neighbour


def regions(terrain: Terrain) -> Iterator[list[Cell]]:
    seen: set[Cell] = set()
    for start in terrain.costs:
        if start in seen:
            continue
        seen.add(start)
        region, frontier = [], deque([start])
        while frontier:
            cell = frontier.popleft()
            region.append(cell)
            for neighbour in terrain.neighbours(cell):
                if neighbour not in seen:
                    seen.add(neighbour)
                    frontier.append(neighbour)
        yield region


def distance(a: Cell, b: Cell) -> int:
    return abs(a[0] - b[0]) + abs(a[1] - b[1])


def cheapest_route(terrain: Terrain, start: Cell, goal: Cell) -> list[Cell]:
    best = {start: 0}
    came_from: dict[Cell, Cell] = {}
    frontier = [(distance(start, goal), start)]
    while frontier:
        _, cell = heapq.heappop(frontier)
        if cell == goal:
            break
        for neighbour in terrain.neighbours(cell):
            cost = best[cell] + terrain.costs[neighbour]
            if neighbour not in best or cost < best[neighbour]:
                best[neighbour] = cost
                came_from[neighbour] = cell
                heapq.heappush(frontier, (cost + distance(neighbour, goal), neighbour))
    route = [goal]
    while route[-1] != start:
        route.append(came_from[route[-1]])
    return route[::-1]


class DisjointSets:
    def __init__(self, cells: list[Cell]) -> None:
        self.parents = {cell: cell for cell in cells}

    def find(self, cell: Cell) -> Cell:
        while self.parents[cell] != cell:
            self.parents[cell] = self.parents[self.parents[cell]]
            cell = self.parents[cell]
        return cell

    def join(self, a: Cell, b: Cell) -> bool:
        a, b = self.find(a), self.find(b)
        self.parents[a] = b
        return a != b


def spanning_cost(terrain: Terrain, cells: list[Cell]) -> int:
    edges = [(terrain.costs[a] + terrain.costs[b], a, b) for a in cells for b in terrain.neighbours(a) if a < b]
    edges.sort(key=lambda edge: edge[0])
    sets = DisjointSets(cells)
    return sum(cost for cost, a, b in edges if sets.join(a, b))


def main(loops: int) -> int:
    checksum = 0
    for seed in range(loops):
        terrain = Terrain(seed)
        mainland = max(regions(terrain), key=len)
        checksum += spanning_cost(terrain, mainland)
        for step in range(1, 5):
            route = cheapest_route(terrain, mainland[step * 97], mainland[-step * 389])
            checksum += sum(terrain.costs[cell] for cell in route)
    return checksum


if __name__ == "__main__":
    print("race: finished", main(int(sys.argv[1].removeprefix("loops="))))
