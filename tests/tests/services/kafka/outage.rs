//! A broker or a topic that goes away.

use super::topic::fresh_name;
use super::*;

/// Copies `input`, and gives up on the broker quickly.
fn copy(site: &Site, input: Topic, output: Topic) -> Runner<Blank> {
    let (brokers, group) = (KafkaBrokers::new(brokers()).timeout(secs(2)), fresh_name());
    site.runner(move |env| {
        let source = Kafka::json::<u64>(&brokers, input.name).group(group);
        env.source(source.discover_every(millis(50)))
            .sink(Kafka::json::<u64>(&brokers, output.name));
    })
}

fn outages(running: &Running) -> String {
    format!("{:?}", running.report().flows[0].outages)
}

#[test]
fn a_deleted_topic_is_reported_and_the_flow_can_stop() {
    with_broker(|| {
        let (site, input, output) = (Site::new(), Topic::new(1), Topic::new(1));
        input.send_numbers(0..10);
        let running = copy(&site, input, output).start().unwrap();
        output.messages(10);
        input.delete();
        wait_until(|| outages(&running).contains(&format!("has no topic {}", input.name)));
        stop(running);
    });
}

/// One restart of the broker serves three flows, as it takes seconds.
#[test]
fn flows_wait_for_a_broker_that_is_away_and_can_stop_meanwhile() {
    let mut broker = KAFKA.sole();
    let (input, outputs) = (Topic::new(2), [(); 3].map(|()| Topic::new(1)));
    let sites = Arc::new([(); 3].map(|()| Site::new()));
    let (sender, channel) = Channel::bounded(100);
    (0..10).for_each(|n| sender.send(n).unwrap());
    input.send_numbers(0..100);
    let (held, hasty) = (sites.clone(), KafkaBrokers::new(brokers()).timeout(secs(2)));
    let runs = in_time(move || {
        let writer = held[2].runner(move |env| {
            env.source(channel.clone())
                .sink(Kafka::json::<u64>(&hasty, outputs[2].name));
        });
        let copier = |at: usize| copy(&held[at], input, outputs[at]);
        let runs = [copier(0), copier(1), writer].map(|runner| runner.start().unwrap());
        for (output, count) in outputs.iter().zip([100, 100, 10]) {
            output.messages(count);
        }
        runs
    });

    broker.stop();
    (10..20).for_each(|n| sender.send(n).unwrap());
    let runs = in_time(move || {
        for running in &runs {
            wait_until(|| outages(running).contains("is not available"));
        }
        let [copying, stopping, writing] = runs;
        // It would have failed at its deadline.
        stop(stopping);
        [(copying, outputs[0], 200), (writing, outputs[2], 20)]
    });

    broker.start();
    in_time(move || {
        input.send_numbers(100..200);
        for (running, output, count) in runs {
            output.messages(count);
            wait_until(|| running.report().flows[0].outages.is_empty());
            let report = stop(running);
            assert_eq!((report.dead(), report.flows[0].restarts.len()), (0, 0));
            assert_eq!(
                sorted(output.values::<u64>(count)),
                Vec::from_iter(0..count as u64)
            );
        }
    });
}
