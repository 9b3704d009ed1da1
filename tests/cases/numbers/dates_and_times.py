"""The native datetime agrees with the library's Python one."""
import _datetime
import _pydatetime
import pickle


def observations(module):
    class Summer(module.tzinfo):
        def utcoffset(self, dt):
            return module.timedelta(hours=1) + self.dst(dt)

        def dst(self, dt):
            return module.timedelta(hours=4 <= dt.month <= 9)

        def tzname(self, dt):
            return "100%"

    india = module.timezone(module.timedelta(hours=5.5))
    for ordinal in range(3, module.date.max.toordinal(), 91_237):
        day = module.date.fromordinal(ordinal)
        span = module.timedelta(seconds=ordinal / 70, milliseconds=0.0005)
        moment = module.datetime.combine(day, module.time(tzinfo=india)) + span
        yield str(day), tuple(day.isocalendar()), day.timetuple(), day.ctime(), day.__reduce__()[1]
        yield str(-span), str(span * 1.7), str(span / 3), span // module.timedelta(minutes=1), span.total_seconds()
        yield moment.isoformat(" ", "milliseconds"), moment.timestamp(), moment.strftime("%Y %j %f %z %:z %Z %%")
        there = moment.astimezone(Summer())
        yield there.strftime("%F %T %Z"), there == moment, hash(there) == hash(moment), str(there - moment)
        yield module.datetime.fromisoformat(str(moment)) == moment, str(moment.timetz().replace(hour=0))


pairs = list(zip(observations(_datetime), observations(_pydatetime), strict=True))
print(len(pairs), [pair for pair in pairs if pair[0] != pair[1]])
print(pickle.loads(pickle.dumps(_datetime.datetime(2024, 2, 29, 1, 30, fold=1, tzinfo=_datetime.UTC))).__repr__())
for text in "2020-W53-7T24:00Z", "20200101 0102", "2021-02-29", "2020-01-01T1":
    try:
        print(repr(_datetime.datetime.fromisoformat(text)))
    except ValueError as error:
        print(error)
