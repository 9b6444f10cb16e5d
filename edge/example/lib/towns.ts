export interface Town {
  slug: string;
  name: string;
  latitude: number;
  longitude: number;
}

export const towns: Town[] = [
  { slug: "a-coruña", name: "A Coruña", latitude: 43.36, longitude: -8.41 },
  { slug: "ávila", name: "Ávila", latitude: 40.66, longitude: -4.7 },
  { slug: "barcelona", name: "Barcelona", latitude: 41.39, longitude: 2.17 },
  { slug: "bilbao", name: "Bilbao", latitude: 43.26, longitude: -2.93 },
  { slug: "cádiz", name: "Cádiz", latitude: 36.53, longitude: -6.29 },
  { slug: "granada", name: "Granada", latitude: 37.18, longitude: -3.6 },
  { slug: "león", name: "León", latitude: 42.6, longitude: -5.57 },
  { slug: "madrid", name: "Madrid", latitude: 40.42, longitude: -3.7 },
  { slug: "murcia", name: "Murcia", latitude: 37.99, longitude: -1.13 },
  { slug: "sevilla", name: "Sevilla", latitude: 37.39, longitude: -5.98 },
  { slug: "teruel", name: "Teruel", latitude: 40.35, longitude: -1.11 },
  { slug: "valencia", name: "Valencia", latitude: 39.47, longitude: -0.38 },
];
