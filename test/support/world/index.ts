export * from '../objects/index.js';
export { World } from './world.js';
export * from './scenes.js';
