export * from './builders.js';
export { World } from './world.js';
export * from './scenes.js';
