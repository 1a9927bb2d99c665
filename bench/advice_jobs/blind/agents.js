// An epidemic among agents, with a new record for each agent and day.
let people = Array.from({length: 330000}, (_, id) => ({id, load: id % 100 ? 0 : 1.5, place: [id % 500, 0.5]}));
for (let day = 0; day < 12; day++) {
  people = people.map((person, i, all) => ({
    id: person.id,
    load: 0.7 * person.load + 0.3 * all[(i + day + 1) % all.length].load,
    place: [person.place[0] + 0.5, person.place[1] - 0.25],
  }));
}
console.log(people.filter(person => person.load > 0.01).length);
