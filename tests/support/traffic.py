"""Events of simple fleets, whose first `faulty` sensors are the odd ones."""

CODES = ["OK", "RETRY", "SLOW", "E42"]
HEALTHY = [0.85, 0.1, 0.045, 0.005]
FAULTY = [0.55, 0.1, 0.05, 0.3]


def sensor_id(number):
    return f"pump-{number}"


def symbol_events(rng, sensors=100, faulty=0, each=300, **extra):
    return [
        {"sensor": sensor_id(number), "symbol": code, "count": int(count), **extra}
        for number in range(sensors)
        for code, count in zip(CODES, rng.multinomial(each, FAULTY if number < faulty else HEALTHY), strict=True)
        if count
    ]


def value_events(rng, sensors=100, faulty=0, each=200, **extra):
    return [
        {"sensor": sensor_id(number), "value": round(value, 2), **extra}
        for number in range(sensors)
        for value in rng.normal(101_325 + 15 * (number < faulty), 5, each).tolist()
    ]
